"""Prints the package's public names, for internal/test/release. It reads the source, so it needs no framework."""

import ast
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "src" / "counterfoil"
NOT_FOR_USERS = {"counterfoil.Attempt.__init__"}
Function = ast.FunctionDef | ast.AsyncFunctionDef


def public(name: str) -> bool:
    return not name.startswith("_") or name.endswith("__")


def statements(module: str) -> list[ast.stmt]:
    return ast.parse((PACKAGE / f"{module}.py").read_text(encoding="utf-8")).body


def definitions(module: str, name: str) -> Iterator[tuple[str, ast.stmt]]:
    """Follows a name through the package's imports."""
    for node in statements(module):
        if isinstance(node, ast.ImportFrom) and node.level:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    yield from definitions(node.module or "__init__", alias.name)
        elif name == name_of(node):
            yield module, node


def name_of(node: ast.stmt) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return getattr(node, "name", None) or getattr(target, "id", "")


def parameter(name: str, annotation: ast.expr | None, default: ast.expr | None) -> str:
    return (
        name
        + (f": {ast.unparse(annotation)}" if annotation else "")
        + (f" = {ast.unparse(default)}" if default else "")
    )


def function(at: str, node: Function) -> Iterator[str]:
    """An optional parameter has a line of its own, since adding one breaks nothing. A required one does not."""
    args = node.args
    ordered = args.posonlyargs + args.args
    count = len(ordered) - len(args.defaults)
    required = [parameter(a.arg, a.annotation, None) for a in ordered[:count]]
    for place, (a, default) in enumerate(zip(ordered[count:], args.defaults, strict=True), count):
        yield f"{at} parameter {place} {parameter(a.arg, a.annotation, default)}"
    for a, given in zip(args.kwonlyargs, args.kw_defaults, strict=True):
        if given:
            yield f"{at} keyword {parameter(a.arg, a.annotation, given)}"
        else:
            required.append(f"keyword {parameter(a.arg, a.annotation, None)}")
    required += [stars + a.arg for stars, a in (("*", args.vararg), ("**", args.kwarg)) if a]
    marks = "".join(f"@{ast.unparse(d)} " for d in node.decorator_list)
    kind = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    yield f"{at} {marks}{kind}({', '.join(required)}) -> {ast.unparse(node.returns) if node.returns else 'Any'}"


def members(at: str, module: str, node: ast.ClassDef) -> Iterator[str]:
    place, required = 0, []
    by_keyword = any("kw_only=True" in ast.unparse(d) for d in node.decorator_list)
    for member in node.body:
        if isinstance(member, ast.AnnAssign) and "KW_ONLY" in ast.unparse(member.annotation):
            by_keyword = True
        elif isinstance(member, ast.AnnAssign) and public(name_of(member)):
            field = parameter("field" if by_keyword else f"field {place}", member.annotation, member.value)
            yield f"{at}.{name_of(member)} {field}"
            place += 1
            required += [] if member.value else [name_of(member)]
        elif name_of(member) and public(name_of(member)):
            yield from describe(f"{at}.{name_of(member)}", module, member)
    for inner in ast.walk(node):
        match inner:
            case ast.Attribute(ast.Name("self"), name, ast.Store()) if public(name):
                yield f"{at}.{name} attribute"
    if required:
        yield f"{at} requires {', '.join(required)}"


def describe(at: str, module: str, node: ast.stmt) -> Iterator[str]:
    if isinstance(node, Function):
        yield from () if at in NOT_FOR_USERS else function(at, node)
    elif isinstance(node, ast.ClassDef):
        yield f"{at} class"
        yield from members(at, module, node)
        for base in map(ast.unparse, node.bases):
            if public(base):
                yield f"{at} extends {base}"
            else:
                for home, hidden in definitions(module, base):
                    yield from describe(at, home, hidden)
    elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        yield f"{at} = {ast.unparse(node.value)}"


def aliases(module: str, node: ast.stmt) -> Iterator[str]:
    """An alias that shows in an annotation is promised too."""
    for annotation in filter(None, (getattr(inner, "annotation", None) for inner in ast.walk(node))):
        for name in (inner.id for inner in ast.walk(annotation) if isinstance(inner, ast.Name)):
            for home, alias in definitions(module, name):
                if isinstance(alias, ast.Assign) and "TypeVar" not in ast.unparse(alias):
                    yield from describe(f"({name})", home, alias)


def exported(module: str) -> list[str]:
    for node in statements(module):
        if isinstance(node, ast.Assign) and name_of(node) == "__all__":
            return list(ast.literal_eval(node.value))
    return [n.name for n in statements(module) if isinstance(n, Function | ast.ClassDef) and public(n.name)]


if __name__ == "__main__":
    for module in filter(public, (path.stem for path in PACKAGE.glob("*.py"))):
        for name in exported(module):
            at = f"counterfoil.{module}.{name}".replace(".__init__.", ".")
            found = list(definitions(module, name))
            assert found, f"{at} is not defined"
            for home, node in found:
                print(*describe(at, home, node), *aliases(home, node), sep="\n")
