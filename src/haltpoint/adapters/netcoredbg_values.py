"""Collections by their items. netcoredbg shows one as its type, and lists its internals.

It runs an object's getters when it lists them, but lists fields first. So only the first few members of known
types are asked for, and none of the program's code runs.
"""

import contextlib
import math
import re
from dataclasses import dataclass

from haltpoint.dap.client import Client, Refused
from haltpoint.dap.types import Body

_SHOWN = (12, 4, 2)
"""How many items a text has, at each depth."""
_TEXT_CHARS, _PAGE = 400, 100
_FIELDS = {"List": 2, "Stack": 2, "Queue": 4, "Dictionary": 6, "HashSet": 6}
_COLLECTION = re.compile(rf"\{{System\.Collections\.Generic\.({'|'.join(_FIELDS)})<(.*)>\}}")
_ARRAY = re.compile(r"\{(.*?)\[([\d, ]+)\]((?:\[,*\])*)\}")
_TUPLE = re.compile(r"\{System\.(?:ValueTuple|Tuple|Collections\.Generic\.KeyValuePair)<(.*)>\}")
_NAMESPACE = re.compile(r"\bSystem\.(?:Collections\.Generic\.|Text\.|IO\.|Threading\.(?:Tasks\.)?)?")


@dataclass(frozen=True)
class _Collection:
    kind: str
    title: str
    size: int
    array: int
    """The reference of the array that holds its items."""
    slots: int = 0
    """How many of a hash table's entries are or were in use; or a queue's capacity."""
    head: int = 0


def _arguments(text: str) -> int:
    """How many types a list of type arguments has. 0 if it is not one list, as in `A>.Nested<B`."""
    count, depth = 1, 0
    for char in text:
        depth += (char in "<[") - (char in ">]")
        count += char == "," and not depth
        if depth < 0:
            return 0
    return count


class Values:
    """The values of one stop."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._collections: dict[int, _Collection] = {}
        self._tuples: dict[int, int] = {}
        self._holders: dict[tuple[int, str], tuple[int, str]] = {}

    async def raw_members(self, reference: int, start: int = 0, count: int = 0) -> list[Body]:
        """As netcoredbg lists them. A count of 0 asks for all."""
        page = {"variablesReference": reference, "start": start, "count": count}
        return (await self._client.request("variables", page)).get("variables") or []

    async def members(self, arguments: Body) -> list[Body]:
        """The answer to `variables`."""
        reference, start = arguments["variablesReference"], arguments.get("start") or 0
        if collection := self._collections.get(reference):
            count = 0 if arguments.get("filter") == "named" else arguments.get("count") or collection.size
            found = await self._items(reference, start, count)
        elif size := self._tuples.get(reference):
            found = await self.raw_members(reference, 0, size)
        else:
            found = (await self._client.request("variables", arguments)).get("variables") or []
        return [await self.described(each) for each in found]

    def holder(self, reference: int, name: str) -> tuple[int, str]:
        """The reference and the name by which netcoredbg knows a member."""
        return self._holders.get((reference, name), (reference, name))

    async def described(self, variable: Body, key: str = "value") -> Body:
        """A variable, or with the key `result` an expression's value, with its items in its text."""
        reference = variable.get("variablesReference") or 0
        variable = {**variable, key: await self._text(str(variable.get(key, "")), reference, 0)}
        if variable[key] == "null":  # Its type's static members are none of its own.
            variable["variablesReference"] = 0
        if collection := self._collections.get(reference):
            variable |= {"indexedVariables": collection.size, "namedVariables": 0}
            variable |= {} if collection.size else {"variablesReference": 0}
        return variable

    async def _text(self, text: str, reference: int, depth: int) -> str:
        if not text.startswith("{"):
            return text
        # Another version of the runtime may have other fields.
        with contextlib.suppress(Refused, KeyError, ValueError):
            if (found := _TUPLE.fullmatch(text)) and reference and (size := _arguments(found[1])):
                self._tuples[reference] = size
                parts = await self.raw_members(reference, 0, size)
                return f"({', '.join([await self._inner(each, depth) for each in parts])})"
            if collection := await self._collection(text, reference):
                self._collections[reference] = collection
                return (
                    await self._listing(reference, depth) if collection.size else f"{collection.title} {{}}"
                )
        return f"{_NAMESPACE.sub('', text[1:-1])} {{…}}" if reference else _NAMESPACE.sub("", text)

    async def _inner(self, item: Body, depth: int) -> str:
        return await self._text(item["value"], item.get("variablesReference") or 0, depth + 1)

    async def _listing(self, reference: int, depth: int) -> str:
        collection, texts = self._collections[reference], []
        for item in await self._items(reference, 0, _SHOWN[depth] if depth < len(_SHOWN) else 0):
            key = f"{item['name'][1:-1]}: " if collection.kind == "Dictionary" else ""
            texts.append(key + await self._inner(item, depth))
            if sum(map(len, texts)) > _TEXT_CHARS:
                break
        texts += ["..."] if len(texts) < collection.size else []
        return f"{collection.title} {{{', '.join(texts)}}}"

    async def _collection(self, text: str, reference: int) -> _Collection | None:
        if found := _ARRAY.fullmatch(text):
            size = math.prod(int(each) for each in found[2].split(","))
            return _Collection("Array", _NAMESPACE.sub("", text[1:-1]), size, reference)
        if not ((found := _COLLECTION.fullmatch(text)) and reference and _arguments(found[2])):
            return None
        kind = found[1]
        fields = {each["name"]: each for each in await self.raw_members(reference, 0, _FIELDS[kind])}
        if "_entries" in fields:
            array, slots, head = fields["_entries"], int(fields["_count"]["value"]), 0
            size = slots - int(fields["_freeCount"]["value"])
        else:
            array, size = fields.get("_items") or fields["_array"], int(fields["_size"]["value"])
            slots, head = array.get("namedVariables") or 0, int(fields.get("_head", {}).get("value", 0))
        return _Collection(kind, f"{kind}[{size}]", size, array["variablesReference"], slots, head)

    async def _items(self, reference: int, start: int, count: int) -> list[Body]:
        """A page of a collection's items, in the order of `foreach`."""
        collection = self._collections[reference]
        array, count = collection.array, min(count, collection.size - start)
        if count <= 0:
            return []
        if collection.kind == "Array":
            return await self.raw_members(array, start, count)
        if collection.kind in ("Dictionary", "HashSet"):
            held = await self._entries(collection, start, count)
        elif collection.kind == "Stack":
            page = await self.raw_members(array, collection.size - start - count, count)
            held = [(array, each, None) for each in reversed(page)]
        else:
            first = (collection.head + start) % collection.slots
            page = await self.raw_members(array, first, min(count, collection.slots - first))
            page += await self.raw_members(array, 0, count - len(page)) if len(page) < count else []
            held = [(array, each, None) for each in page]
        items = []
        for index, (holder, item, key) in enumerate(held, start):
            is_vague = key and key.endswith("{…}")  # Objects of one type look alike.
            name = f"[{key} #{index}]" if is_vague else f"[{key or index}]"
            if collection.kind != "HashSet":  # A changed item would no longer match its hash.
                self._holders[reference, name] = holder, item["name"]
            items.append({**item, "name": name, "evaluateName": None})
        return items

    async def _entries(
        self, table: _Collection, start: int, count: int
    ) -> list[tuple[int, Body, str | None]]:
        """Of each entry in use: its reference, its value and its key."""
        found: list[tuple[int, Body, str | None]] = []
        slot, skipped = (start, 0) if table.slots == table.size else (0, start)
        while slot < table.slots and len(found) < skipped + count:
            wanted = min(_PAGE, table.slots - slot, skipped + count - len(found))
            for entry in await self.raw_members(table.array, slot, wanted):
                holder = entry["variablesReference"]
                fields = {each["name"].lower(): each for each in await self.raw_members(holder)}
                if int(fields["next"]["value"]) >= -1:  # A lower one links the removed entries.
                    key = await self._inner(fields["key"], 1) if "key" in fields else None
                    found.append((holder, fields["value"], key))
            slot += wanted
        return found[skipped:]
