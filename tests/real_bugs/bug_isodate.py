import isodate

print(isodate.parse_time("23:59:59.9999999"))
