"""Files whose contents their reader refuses."""

from functools import partial

from firstfault.catalogue.signature import guess, wording

_AGAIN = "delete it and download it again, or resume from an earlier checkpoint."

_damage = partial(wording, "corrupt-file")
_possible_damage = partial(guess, "corrupt-file")

WORDINGS = (
    _damage(
        r"invalid load key, .[v<].|HeaderTooLarge|header too large|git.lfs|Unsupported operand (?:118|60)\b",
        remedy="{path:The file} is probably a Git LFS pointer or an error page: run git lfs pull, or download it "
        "again.",
    ),
    wording(
        "library-mismatch",
        r"Weights only load failed",
        remedy="Since PyTorch 2.6, torch.load refuses arbitrary objects: allow the class with "
        "torch.serialization.add_safe_globals, or pass weights_only=False if you trust the file.",
    ),
    wording(
        "library-mismatch",
        r"did not match any variant of untagged enum|unsupported pickle protocol|Unsupported (?:model )?IR version"
        r"|maximum supported version for reading|Feature type \S+ not found",
        remedy="A newer library wrote this file: upgrade the one that reads it (for a tokenizer, tokenizers and "
        "transformers).",
    ),
    _damage(
        r"cannot identify image file|image file is truncated|broken data stream|Truncated File Read|broken PNG"
        r"|moov atom not found|Invalid data found when processing input|Invalid JPEG data|Format not recognised",
        remedy="Remove or replace {path:the damaged sample}, or skip samples that fail to decode. For cut images, "
        "Pillow has ImageFile.LOAD_TRUNCATED_IMAGES.",
    ),
    _damage(
        r"PytorchStreamReader failed|deserializing header|MetadataIncompleteBuffer|invalid load key|Ran out of input"
        r"|data was truncated|unexpected EOF|storage has wrong|Invalid magic|BadZipFile|BadGzipFile|zlib\.error"
        r"|tarfile\.ReadError|Compressed file ended|unexpected end of (?:data|file|stream)|CRC check|magic bytes"
        r"|truncated (?:file|record)|file signature not found|DataLossError|INVALID_PROTOBUF|Error parsing message"
        r"|ParseFromArray|could not parse ModelProto|(?:checksum|hash|sha\d+|md5)\w* .{0,30}(?:mismatch|not match)"
        r"|invalid hash value|NonMatchingChecksum|Consistency check failed|mmap length is greater than file size"
        r"|no greater than buffer length|buffer is smaller than requested|Unterminated string starting"
        r"|InvalidHeader|marshal data too short|bad marshal data|contain null bytes|Corrupt\w*(?:Error|Exception)"
        r"|Index file doesn.t match expected format|JSON parse error|CSV parse error|Error tokenizing data"
        r"|No data left in file|Expected to (?:be able to )?read \d+|Tried reading schema message|deserialize thrift"
        r"|database disk image is malformed|Unable to load weights from|(?:file|checkpoint|archive|data|index)\b.{0,60}"
        r"\b(?:corrupt|truncated)|\bcorrupt(?:ed)? (?:file|checkpoint|record|archive|data)",
        unless=r"SyntaxError",
        remedy=f"{{path:The file}} is truncated or corrupt: {_AGAIN}",
    ),
    _damage(
        r"JSONDecodeError|is not a valid JSON file|EOF while parsing",
        near=r"json\.load\(|from_pretrained|from_file|_dict_from_json_file|valid JSON file",
        remedy=f"{{path:The JSON file}} is empty, truncated or no JSON: {_AGAIN}",
    ),
)
GUESSES = (
    _possible_damage(
        r"\bmagic\b|bad object header|expected \w+ at line \d+ column|cannot find video stream|DECORDError",
        unless=r"c10d|store|socket|nccl",
        suspects="library-mismatch",
        remedy=f"{{path:The file}} is probably truncated, or in another format: {_AGAIN}",
    ),
    _possible_damage(
        r"UnpicklingError|SafetensorError|DecodeError: Error|missing tensor|wrong number of tensors"
        r"|(?:fail\w*|unable|cannot|error) (?:to )?(?:deserializ|decompress|unpickl)",
        unless=r"serializing: |does not contain|CUDA",
        suspects="library-mismatch",
        remedy=f"{{path:The file}} is probably damaged, or another version wrote it: {_AGAIN}",
    ),
    _possible_damage(
        r"JSONDecodeError|filename .storages. not found|file containing pickled data",
        unless=r"requests\.",
        suspects="python-exception",
        remedy=f"{{path:What was read}} is empty, cut short or in another format: {_AGAIN}",
    ),
    _possible_damage(
        r"DatasetGenerationError|NonMatchingSplitsSizes|ArrowInvalid",
        unless=r"expected length|offset overflow",
        suspects="bad-configuration python-exception",
        remedy="Check that every data file is whole and has the same columns and types, then clear the data set's "
        "cache.",
    ),
)
