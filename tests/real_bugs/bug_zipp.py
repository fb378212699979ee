import io
import zipfile

import zipp

archive = zipfile.ZipFile(io.BytesIO(), "w")
archive.writestr("//june.txt", "fine")
print([entry.name for entry in zipp.Path(archive).iterdir()])
