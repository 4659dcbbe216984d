"""Strongly connected components, by Tarjan's algorithm without recursion."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def components(roots: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """The components that the roots reach, each after all those that it reaches."""
    position: dict[Node, int] = {}
    low: dict[Node, int] = {}  # holds just the nodes on the stack
    stack: list[Node] = []
    path: list[tuple[Node, Iterator[Node]]] = []

    def enter(node: Node) -> None:
        position[node] = low[node] = len(stack)
        stack.append(node)
        path.append((node, iter(successors(node))))

    for root in roots:
        if root not in position:
            enter(root)
        while path:
            node, rest = path[-1]
            for successor in rest:
                if successor not in position:
                    enter(successor)
                    break
                if successor in low:
                    low[node] = min(low[node], low[successor])
            else:
                path.pop()
                if low[node] < position[node]:
                    parent = path[-1][0]
                    low[parent] = min(low[parent], low[node])
                    continue
                component = stack[position[node] :]
                del stack[position[node] :]
                for member in component:
                    del low[member]
                yield component
