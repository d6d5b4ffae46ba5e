"""This module has nothing for Python code. Cython code uses it with `cimport`."""
