"""What users' programs and scripts can rely on, as one line for each promise.

A line that says `requires` is a demand on the user. A later release may drop those, and must not
add one to anything that was released. It may add any other line, and must not drop one.
"""

import inspect

import click

import attestor.cli
import ledger
import ledger.cli
from ledger.web.app import create_app
from ledger.web.site import Site

REQUIRES = " requires "
# Only the pages themselves use these.
INTERNAL_ROUTES = ("/forms/", "/static/", "/sign-out")


def describe(instance):
    """`instance` is any open ledger, since routes belong to a server."""
    commands = (line for main in (ledger.cli.main, attestor.cli.main) for line in command(main))
    return sorted({*python(), *commands, *routes(create_app(Site(instance)))})


def broken(released, now):
    """The promises that were dropped, and the demands that were added."""
    dropped = [line for line in released if line not in now and REQUIRES not in line]
    added = [line for line in now if line not in released and REQUIRES in line]
    return dropped + [line for line in added if line.partition(REQUIRES)[0] in released]


def python():
    for name in ledger.__all__:
        value = getattr(ledger, name)
        yield f"ledger.{name}"
        if inspect.isfunction(value):
            yield from function(f"ledger.{name}", value)
        elif issubclass(value, Exception):
            public = (base.__name__ for base in value.__mro__[1:] if is_public(base))
            yield from (f"ledger.{name} extends {base}" for base in public)
        else:
            for method, body in inspect.getmembers(value, inspect.isfunction):
                if not method.startswith("_") or method in ("__enter__", "__exit__"):
                    yield from function(f"ledger.{name}.{method}", body)


def is_public(error):
    return error is Exception or error.__name__ in ledger.__all__


def function(name, body):
    yield name
    given = [p for p in inspect.signature(body).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(given):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name} takes any number of arguments from {place}"
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} as argument {place}"
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{name} takes {parameter.name} by name"
        if parameter.default is parameter.empty:
            yield f"{name}{REQUIRES}{parameter.name}"
        elif not callable(parameter.default):
            yield f"{name} defaults {parameter.name} to {parameter.default!r}"


def command(found, name=None):
    yield (name := name or found.name)
    context = click.Context(found)
    arguments = [each for each in found.params if isinstance(each, click.Argument)]
    for each in found.params:
        spellings = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
        for spelling in spellings:
            yield from parameter(name, spelling, each.to_info_dict())
    if isinstance(found, click.Group):
        if found.invoke_without_command:
            yield f"{name} runs with no subcommand"
        for word in found.list_commands(context):
            if not (child := found.get_command(context, word)).hidden:
                yield from command(child, f"{name} {word}")


def parameter(name, spelling, info):
    is_flag = info.get("is_flag")
    yield f"{name} takes {'the flag ' if is_flag else ''}{spelling}"
    yield from (f"{name} takes the flag {opposite}" for opposite in info["secondary_opts"])
    yield from (f"{name} takes {spelling} {choice}" for choice in info["type"].get("choices", ()))
    if info["multiple"] or info["nargs"] == -1:
        yield f"{name} takes {spelling} repeatedly"
    if info["envvar"]:
        yield f"{name} takes {spelling} from ${info['envvar']}"
    if info["required"]:
        yield f"{name}{REQUIRES}{spelling}"
    elif isinstance(info["default"], str | int | float) and not is_flag:
        yield f"{name} defaults {spelling} to {info['default']!r}"


def routes(app):
    for route in app.routes:
        if route.path_format.startswith(INTERNAL_ROUTES):
            continue
        for method in route.methods - {"OPTIONS"}:
            yield (name := f"{method} {route.path_format}")
            handler, _ = route.route_handler_map[method]
            for each in handler.create_kwargs_model(route.path_parameters).expected_query_params:
                yield f"{name} takes {each.field_alias}"
                if each.is_required:
                    yield f"{name}{REQUIRES}{each.field_alias}"
