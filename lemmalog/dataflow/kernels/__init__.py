"""The engine's inner loops: typed Python that Cython compiles. They do not run uncompiled.

Each module's `.pxd` file declares the C layout of its classes and imports what it uses from the others. The imports
under `if not cython.compiled` repeat those for the type checker.
"""
