"""Converts each sensor's reading from its own zone, and keeps only a sum."""

from datetime import datetime

from dateutil import tz

hours = 0
for number in range(60_000):
    zone = tz.tzoffset(f"sensor {number}", number % 24 * 1800)
    hours += datetime(2020, 1, 1, tzinfo=zone).astimezone(tz.UTC).hour
print("done", hours)
