"""Ways to take a guard out."""
import collections
import re

Mutation = collections.namedtuple("Mutation", "name file pattern replacement tests")


def replace(name, file, old, new, tests):
    """`old` has to occur once in the file, however its lines are broken."""
    return Mutation(name, file, r"\s+".join(map(re.escape, old.split())), lambda match: new, tests)


def skip(name, file, function, result, tests):
    """The function returns `result` without doing anything."""
    return Mutation(name, file, rf"(?m)^\w[^\n(;]*\b{function}\([^;{{}}]*\)\n{{",
                    lambda match: f"{match[0]} return {result};", tests)
