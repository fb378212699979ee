from pypdf.generic import ContentStream, DecodedStreamObject

page = DecodedStreamObject()
page.set_data(b"q Q %")  # an empty comment, with no line break after it
print(ContentStream(page, None).operations)
