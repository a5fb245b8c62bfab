"""SAS tables and catalogs, which pyreadstat does not write though its copy of ReadStat can."""

import ctypes
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_long, c_size_t, c_ssize_t, c_void_p

from pyreadstat import _readstat_writer

READSTAT = ctypes.CDLL(_readstat_writer.__file__)
STRING, DOUBLE = 0, 5


def call(name, *arguments):
    function = getattr(READSTAT, f"readstat_{name}")
    function.restype = c_void_p
    return c_void_p(function(*arguments))


@contextmanager
def writing(path):
    with path.open("wb") as file:

        @ctypes.CFUNCTYPE(c_ssize_t, c_void_p, c_size_t, c_void_p)
        def write(data, size, context):
            return file.write(ctypes.string_at(data, size))

        writer = call("writer_init")
        call("set_data_writer", writer, write)
        yield writer
        call("end_writing", writer)
        call("writer_free", writer)


def write_sas7bdat(frame, path, formats):
    with writing(path) as writer:
        variables = []
        for name, series in frame.items():
            kind, width = (STRING, 16) if series.dtype == object else (DOUBLE, 8)
            variables.append(call("add_variable", writer, name.encode(), kind, c_size_t(width)))
            if name in formats:
                call("variable_set_format", variables[-1], formats[name].encode())
        call("begin_writing_sas7bdat", writer, None, c_long(len(frame)))
        for row in frame.itertuples(index=False):
            call("begin_row", writer)
            for variable, value in zip(variables, row, strict=True):
                if isinstance(value, str):
                    call("insert_string_value", writer, variable, value.encode())
                elif value == value:
                    call("insert_double_value", writer, variable, c_double(value))
                else:
                    call("insert_missing_value", writer, variable)
            call("end_row", writer)


def write_catalog(path, formats):
    with writing(path) as writer:
        for name, labels in formats.items():
            group = call("add_label_set", writer, DOUBLE, name.encode())
            for code, label in labels.items():
                call("label_double_value", group, c_double(code), c_char_p(label.encode()))
        call("begin_writing_sas7bcat", writer, None)
