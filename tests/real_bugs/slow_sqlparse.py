import sqlparse

ids = ", ".join(str(number) for number in range(3000))
print(sqlparse.parse(f"DELETE FROM laps WHERE id IN ({ids})")[0].get_type())
