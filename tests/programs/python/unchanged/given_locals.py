import json


def query(city=None):
    given = locals()
    count = len(given)  # mark: stop
    return json.dumps(given), count


print(query(city="x"))
