"""What `train --public` and `evaluate --public` need to train the regard model anew.

This package is not in the wheel. docs/regard-model.md lists the public sets and credits them.
"""
