"""The statements of a file that one of its functions depends on.

A file may hold a model, a loss and a metric, and an edit of the metric must not retrain the model.
"""

import ast
import re

_REFLECTION = re.compile(
    r"(?<![\w.])(globals|vars|locals|eval|exec)\(|sys\.modules|__subclasses__|__globals__|_getframe"
    r"|inspect|import_module|__import__"
)
"""With any of these, code can reach a definition without naming it."""
_PLAIN_BASES = {"nn.Module", "torch.nn.Module", "torch.optim.Optimizer", "Optimizer", "object"}


def reached_from(tree: ast.Module, function: str) -> ast.Module:
    """Without the definitions and imports that neither `function` nor the file's own statements use.

    >>> code = "import math, os\\ndef a(): return b()\\ndef b(): return math.pi\\ndef c(): return os.sep"
    >>> ast.unparse(reached_from(ast.parse(code), "b"))
    'import math\\n\\ndef b():\\n    return math.pi'
    """
    if _REFLECTION.search(ast.unparse(tree)):
        return tree
    statements = [part for node in tree.body for part in _split(node)]
    kept, used = set[int](), {function}
    while new := [
        n
        for n, node in enumerate(statements)
        if n not in kept and _only_defines(node) in (None, *used)
    ]:
        kept.update(new)
        used.update(*(_names_in(statements[n]) for n in new))
    return ast.Module([statements[n] for n in sorted(kept)], [])


def _split(node: ast.stmt) -> list[ast.stmt]:
    """An import of several names, as one statement for each."""
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _only_defines(node: ast.stmt) -> str | None:
    """The name that the statement binds, if it does nothing else."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        (alias,) = node.names
        return None if alias.name == "*" else alias.asname or alias.name.partition(".")[0]
    if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.decorator_list:
        return None
    if isinstance(node, ast.FunctionDef):
        return node.name
    is_plain = not node.keywords and {ast.unparse(base) for base in node.bases} <= _PLAIN_BASES
    return node.name if is_plain else None


def _names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
