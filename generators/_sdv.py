"""Imports SDV without letting it write in the user's data folder.

On import SDV makes a folder there, copies a logging configuration into it, and, if that says so,
logs every fit. It takes a folder that cannot be made for a read-only system, and logs nothing.
"""

import os
from unittest import mock

with mock.patch("platformdirs.user_data_dir", return_value=os.path.join(os.devnull, "sdv")):
    from sdv import single_table
    from sdv.metadata import Metadata

__all__ = ["Metadata", "single_table"]
