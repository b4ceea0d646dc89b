"""A Jinja sandbox in which every template comes to an end."""

from collections.abc import Callable, Iterable, Iterator, Sized
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from promptreg_action.suite.limits import MOST_TEMPLATE_STEPS, require_size


class _Watcher(NodeTransformer):
    """This passes each loop, and each value that may have grown, through a filter that counts."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _through("_counted", node.iter, nodes.Const(isinstance(node.target, nodes.Tuple)))
        return node

    def visit_Concat(self, node: nodes.Expr) -> nodes.Node:
        self.generic_visit(node)
        return _through("_sized", node)

    visit_Add = visit_Mod = visit_Concat

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        node.node = _through("_sized", node.node)
        return node


def _through(name: str, node: nodes.Node, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)


def _of_bounded_width(pad: Callable[..., str]) -> Callable[..., str]:
    def padded(text: Any, *arguments: Any, **options: Any) -> str:
        require_size(max((n for n in (*arguments, *options.values()) if isinstance(n, int)), default=0))
        return pad(text, *arguments, **options)

    return padded


@lru_cache(maxsize=64)  # the template's own text comes again for every case
def _well_formed(text: str) -> str:
    """Return the text. Raises UnicodeError on half a surrogate pair."""
    text.encode()
    return text


class BoundedEnvironment(ImmutableSandboxedEnvironment):
    """This environment limits a template's steps, and the size of what it builds."""

    intercepted_binops = frozenset(["*", "**"])

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, **options)  # it would work out constants while it compiles
        self._steps = self._printed = 0
        self.filters.update({name: _of_bounded_width(self.filters[name]) for name in ("center", "indent")})
        del self.globals["lipsum"]  # as long as it is told to be, and never the same twice
        self.filters.update(_counted=self._counted, _sized=self._sized)

    def rendered(self, template: jinja2.Template, context: dict[str, Any]) -> str:
        self._steps = self._printed = size = 0
        pieces = []
        for piece in template.generate(context):
            require_size(size := size + len(piece))
            pieces.append(piece if piece.isascii() else _well_formed(piece))
        return "".join(pieces)

    def count_printed(self, value: object) -> None:
        """Count printed text, also inside a macro or a block, whose text is not yet output."""
        self._printed += len(value) if isinstance(value, str) else 0
        require_size(self._printed // 4)

    def items_of(self, value: Any, in_pairs: bool) -> Iterable[Any]:
        return value  # type: ignore[no-any-return]

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MOST_TEMPLATE_STEPS:
            raise OverflowError(f"it does not end within {MOST_TEMPLATE_STEPS:,} steps")

    def _counted(self, value: Any, in_pairs: bool) -> Iterator[Any]:
        for item in self.items_of(value, in_pairs):
            self._step()
            yield item

    @staticmethod
    def _sized(value: Any) -> Any:
        require_size(len(value) if isinstance(value, str | list | tuple) else 0)
        return value

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        tree: nodes.Template = _Watcher().visit(super()._parse(source, name, filename))
        tree.set_environment(self)
        return tree

    def call(__self, __context: Any, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        __self._step()
        if getattr(__obj, "__name__", "") in ("center", "ljust", "rjust", "zfill") and args:
            require_size(args[0])
        return __self._sized(super().call(__context, __obj, *args, **kwargs))

    def get_template(self, *args: Any, **kwargs: Any) -> jinja2.Template:
        self._step()
        return super().get_template(*args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            require_size(100 * left.bit_length() * (right if operator == "**" else 1))
        for items, times in ((left, right), (right, left)):
            if isinstance(items, Sized) and isinstance(times, int):
                require_size(len(items) * times)
        return super().call_binop(context, operator, left, right)
