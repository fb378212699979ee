"""Small generated Python programs."""

from hypothesis import strategies as st


def bodies(statements):
    """Function bodies, as lines: the statements, under loops, branches and handlers that use `a` and `b`."""

    def indented(lines):
        return [f"    {line}" for line in lines]

    def compound(block):
        return st.one_of(
            block.map(lambda body: ["for b in range(3):", *indented(body)]),
            block.map(lambda body: ["for _ in 'xy':", "    if b % 2: continue", *indented(body)]),
            st.tuples(block, block).map(
                lambda two: ["if a % 2:", *indented(two[0]), "else:", *indented(two[1])]
            ),
            st.tuples(block, block).map(
                lambda two: ["try:", *indented(two[0]), "except ZeroDivisionError:", *indented(two[1])]
            ),
        )

    def joined(parts):
        return st.lists(parts, min_size=1, max_size=4).map(
            lambda lists: [line for each in lists for line in each]
        )

    simple = st.sampled_from(statements).map(lambda line: [line])
    return joined(st.recursive(simple, lambda inner: compound(joined(inner)), max_leaves=8))
