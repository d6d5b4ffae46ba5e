# The Python functions that the route calls: they unwrap containers, check labels, and word
# warnings and errors. They are the attributes of `fitline._engine.callbacks`.

cdef object callbacks = None


def set_callbacks(module):
    global callbacks
    callbacks = module
