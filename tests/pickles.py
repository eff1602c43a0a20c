"""What a pickle asks for as it loads."""

import io
import pickle


def globals_named(stored):
    """The module and name of each class and function in this object's pickle."""
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(stored))).load()
    return named


def modules_named(stored):
    return {module for module, _ in globals_named(stored)}
