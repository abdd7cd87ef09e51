"""Packages and tools that are missing, or that do not fit each other."""

from functools import partial

from firstfault.catalogue.signature import RAISED_IN_LIBRARY, wording

_TOOLS = r"nvcc|hipcc|ptxas|cuobjdump|ninja|gcc|g\+\+|c\+\+|clang(?:\+\+)?|cc|cl|ld|ldconfig|make|cmake"
# Names that a project gives to its own modules.
_OWN_MODULES = r"utils?|models?|src|configs?|data|dataset|common|lib|core|modules|train|scripts|tools|examples"

_mismatch = partial(wording, "library-mismatch")

WORDINGS = (
    wording(
        "build-toolchain",
        r"PassManager::run failed|triton\.compiler\.errors\.CompilationError",
        near=RAISED_IN_LIBRARY,
        suspects="arch-mismatch library-mismatch",
        remedy="Triton could not compile a kernel: install the triton version that torch requires, and check that it "
        "supports this GPU and dtype.",
    ),
    _mismatch(
        r"MKL_THREADING_LAYER=INTEL is incompatible",
        remedy="Set MKL_THREADING_LAYER=GNU, or import numpy before torch.",
    ),
    _mismatch(
        r"cached in a LocalFileSystem is not supported|Invalid pattern: .\*\*. can only",
        remedy="This datasets does not fit the installed fsspec: upgrade datasets.",
    ),
    _mismatch(
        r"(?:could not|cannot|failed to|unable to) load (?:this library|lib[\w+-]+|\S+\.so\b)|is already registered!"
        r"|WinError (?:12[67]|182|193|1114)\b|_ARRAY_API not found|Unable to avoid copy|against (?:ABI|API) version"
        r"|No such operator|instantiate class .__torch__|instantiate the backend tokenizer"
        r"|Unrecognized processing class"
        r"|version \W?(?:GLIBC|CXXABI)\S+ not found"
        r"|infer_schema\(func\)|\d compatible backends for target|\w+::\w+\(\) Expected a value of type",
        remedy="Install the build of that package that was made for this PyTorch, with the system libraries that it "
        "needs.",
    ),
    _mismatch(
        r"(?:is|are) no longer supported|(?:was|has been|have been) removed (?:in|from)",
        remedy="Move to what has replaced it, or downgrade the package to the version that the code was written for.",
    ),
    _mismatch(
        r"KeyError: |ValueError: ",
        near=r"\A[^\n]*configuration_auto\.py __getitem__",
        remedy="The installed transformers does not know this model: upgrade transformers.",
    ),
    _mismatch(
        r"""\b(?P<name>\w*(?:Arguments|Config|Trainer|Accelerator|Params"""
        r"""|EngineArgs))\.\w+\(\) got an unexpected keyword"""
        r""" argument ["'](?P<keyword>\w+)""",
        remedy="This version's {name} takes no {keyword}: use its new name, or upgrade or downgrade the package to the "
        "version that the code was written for.",
    ),
    wording(
        "build-toolchain",
        rf"""(?:No such file or directory|not found|Not a directory)\W+(?:\S*/)?(?P<tool>{_TOOLS})["']?$""",
        remedy="Install {tool} where the job runs and put it on PATH. nvcc comes with the CUDA toolkit: set CUDA_HOME.",
    ),
    wording(
        "build-toolchain",
        rf"""Command \W+(?:(?:which|where)\W+)?(?:\S*[/\\-])?(?:{_TOOLS})(?:\.exe)?["' ](?!.*died with)"""
        rf"""|Error building ext"""
        r"|Error compiling objects|Ninja build failed|CppCompileError|C\+\+ compile error|Failed (?:to build|building)"
        r"|Unable to JIT load|Assertion error .*/jit/"
        r"|NVCC compilation failed|NVRTC_ERROR_COMPILATION|ptxas.? (?:failed|fatal|too old)"
        r"|Code object build failed|metadata-generation-failed|version of [cg]\+\+"
        r"|PTXASError"
        r"""|command ["']\S+["'] failed with exit""",
        remedy="Run the failed command by hand and read its first error. Most often gcc, python3-dev or the CUDA "
        "toolkit (CUDA_HOME) is missing, or has the wrong version.",
    ),
    wording(
        "build-toolchain",
        rf"(?:cannot|could not|couldn.t|unable to|failed to) (?:find|locate) (?P<tool>{_TOOLS})(?![\w.-])"
        r"|Visual C\+\+ .*is required",
        remedy="Install {tool:the compiler} where the job runs and put it on PATH. CUDA's tools come with its "
        "toolkit: set CUDA_HOME.",
    ),
    _mismatch(
        r"""No such file or directory: ["'](?P<tool>ffmpeg|ffprobe|sox|git|java|espeak\S*|mpirun|pdsh|numactl)["']""",
        suspects="bad-configuration",
        remedy="Install {tool} where the job runs, and put it on PATH.",
    ),
    _mismatch(
        r"for \|: .(?:type|types\.GenericAlias|_GenericAlias). and|.(?:type|ABCMeta). object is not subscriptable",
        suspects="python-exception",
        remedy="This code needs a newer Python: upgrade Python, or install an older version of the package.",
    ),
    wording(
        "python-exception",
        r"most likely due to a circular import",
        unless=r"module .(?:cv2|torch\w*|triton|jax|numpy|tensorflow|transformers|deepspeed)\b",
        remedy="Break the circular import, or rename a file of yours that has a package's name.",
    ),
    wording(
        "python-exception",
        rf"""No module named ["']?(?P<module>{_OWN_MODULES})\b""",
        remedy="Run from the project's root, or add the folder that holds {module} to PYTHONPATH.",
    ),
    _mismatch(
        r"""No module named ["']?(?P<module>(?P<package>\w+)\.[\w.]+)""",
        remedy="The installed {package} has no {module}: install the version that the importing code was written for "
        "(upgrade one, or downgrade the other).",
    ),
    _mismatch(
        r"""No (?:module named|package metadata was found for) ["']?(?P<module>[\w-]+)""",
        remedy="Install it for the Python that runs the job: pip install {module}, if that is its package's name. If "
        "it is your own code, add its folder to PYTHONPATH.",
    ),
    _mismatch(
        rf"""cannot import name ["']?(?P<name>\w+)["']? from ["']?(?!(?:{_OWN_MODULES})\b)(?P<package>\w+)"""
        r"""(?:.*(?:-packages|unknown location)|[\w.]*["']?$)"""
        r"""|Could not import module ["']|Failed to import (?:transformers|diffusers)""",
        remedy="The installed {package:package} has no {name:such name}: install the version that the importing code "
        "was written for (upgrade one, or downgrade the other).",
    ),
    _mismatch(
        r"""AttributeError: (?:(?:partially initialized )?module"""
        r"""|type object(?= .\w+\.)) ["'](?P<package>\w+)[\w.]*["'] has no attribute ["'](?P<name>\w+)""",
        unless=rf"""module ["'](?:{_OWN_MODULES}|__main__)\b""",
        remedy="This version of {package} has no {name}: upgrade or downgrade {package} to the version that the "
        "calling code was written for.",
    ),
    _mismatch(
        r"does not recognize this architecture|Model architectures .* (?:are not supported|failed to be inspected)"
        r"|unknown model architecture"
        r"|Tokenizer class \w+ does not exist|has no SGlang implementation|is already used by a Transformers config"
        r"|.rope_scaling. must be a dictionary",
        remedy="The installed version does not fit this model: upgrade transformers and the serving library together.",
    ),
    _mismatch(
        r"""object has no attribute ["'](?P<name>\w+)|unexpected keyword argument ["'](?P<keyword>\w+)"""
        r"|required positional argument|positional arguments? but|incompatible function arguments",
        near=r"\A[^\n]*transformers_modules",
        unless="NoneType",
        remedy="The model's own code was written for another transformers version: install the one in its config.json.",
    ),
    _mismatch(
        r"""unexpected keyword argument ["'](?P<name>\w+)"""
        r"""|(?:Cache|Tokenizer(?:Fast)?|Backend|Config|Arguments|Trainer|State)(?:["'] object)? has no attribute"""
        r"|Trainer\.\w+\(\) (?:takes|missing)|Can.t get attribute .* on <module .(?!__main__)"
        r"|incompatible function arguments|is missing value for argument|expected at most \d+ argument",
        near=rf"(?![^\n]*module\.py _call_impl[^\n]*\n(?![^\n]*-packages)){RAISED_IN_LIBRARY}|\A(?:\n|\Z)",
        remedy="{library:A library} and a package that it calls disagree about {name:a name}: upgrade "
        "{library:one}, or "
        "downgrade the "
        "other to the version that it requires.",
    ),
    _mismatch(
        r"Error: (?P<name>(?!cuda|gpu|model)[\w.-]+) (?:package |library |module |backend )?is (?:not |un)available"
        r"|instantiate dummy base class",
        remedy="Install {name:the build with that feature}, and check that it imports where the job runs.",
    ),
    _mismatch(
        r"\b(?:ImportError|DistributionNotFound|VersionConflict|PackageNotFoundError|VersionError|RuntimeEnvSetupError)"
        r"\b|is not installed|pip3? install"
        r"|Descriptors cannot (?:not )?be created|(?:upgrade|update|downgrade) (?:your )?(?:py)?torch|version mismatch"
        r"|supports? versions? \d|not (?:properly )?installed"
        r"|\brequires? [\w-]+ ?(?:version )?[><=]=? ?v?\d|version \(?v?\d[\w.+]*\)? (?:is|does) not"
        r"|No matching distribution|ResolutionImpossible|Pydantic(?:User|Import)Error"
        r"|incompatible version|\binstalled (?:with )?version|(?:minimum|required) (?:required )?version"
        r"|(?:newer|later|older) version|(?:please|to) (?:re)?install|\bto be installed|please upgrade"
        r"|\bthe installed [\w+-]+ (?:\w+ )?does not|working \w+ installation|\bbuild without"
        r"|^(?=.*(?:incompatible|mismatch|not compatible))(?=.*\bversion)(?!.*(?:shape|size|checkpoint))"
        r".*\b(?:cuda|cudnn|cublas|nccl|jaxlib|torch|pytorch|tensorrt|triton)\b|register an operator .* multiple times",
        unless=r"relative import|cannot import name",
        remedy="Install the package in the version that the message asks for, in the environment that runs the job.",
    ),
)
