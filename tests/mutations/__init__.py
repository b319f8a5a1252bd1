"""The guards that `make mutate` takes out, one at a time, and the tests that should notice: a module a subject."""
import importlib
import pkgutil

MUTATIONS = [mutation for module in pkgutil.iter_modules(__path__) if module.name != "kinds"
             for mutation in importlib.import_module("mutations." + module.name).MUTATIONS]
