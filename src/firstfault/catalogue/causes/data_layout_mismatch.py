"""A binary data set is laid out otherwise than its reader expects."""

from firstfault.catalogue.cause import Cause
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    meaning="""\
A raw binary file has no header, so a reader that is given the wrong record layout reads it anyway. Fields shift,
dense values are taken for ids, and ids overflow their tables. One-hot data read as multi-hot is a common case. The
job then dies of an illegal access or of a library status that has nothing to do with the data.""",
    confirm="""\
Run `firstfault check-data --layout SPEC FILE`. A file whose size is not a multiple of the record size, or whose
columns overflow their limits, does not have that layout.""",
    fix="""\
Convert the data again with the preprocessing that this model's configuration expects, or change the configuration's
field counts and types to match the file.""",
    advice=(
        "Check that the file's size is a multiple of the record size, and that each id column fits its table.",
        "SPEC describes a record, as in label:i4,dense:f4*13,c0:i4*3. For MLPerf's DLRM, give --preset mlperf-dlrm "
        "instead.",
    ),
    settle="firstfault check-data --layout SPEC FILE",
    leads_to=("device-assert", "illegal-memory-access", "index-out-of-range"),
    clues=r"hugectr|dlrm|criteo",
    signatures=(
        *sign(
            "HugeCTR, data_readers",
            "dataset key type and dataset size is not compatible",
            says="The data file's size does not fit the record size.",
        ).also("NumPy, core/memmap.py", "Size of available data is not a multiple of the data-type size"),
        *sign(
            "HugeCTR, data_readers/data_reader_worker.hpp",
            "DataHeaderError",
            "dense_dim != label_dense_dim",
            says="A data file's header does not match the reader's configuration.",
        ),
        *sign(
            "HugeCTR, data_readers/check_sum.hpp",
            "Error_t::DataCheckError /",
            says="A record in a data file failed its checksum.",
        ),
    ),
)
