import humanize

print(humanize.naturalsize(999_999))  # expect 1.0 MB
