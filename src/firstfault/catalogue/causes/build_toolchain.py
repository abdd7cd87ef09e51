"""A build at run time failed."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import remedy_if, sign

CAUSE = Cause(
    title="build at run time failed",
    traits=Trait.VARIED | Trait.PROBED | Trait.WORKED_AROUND,
    meaning="""\
Triton, `torch.compile`, DeepSpeed, FlashInfer and Megatron compile code when a job starts. That needs compilers,
headers and libraries, which slim images and compute nodes often lack.""",
    confirm="""\
Read the compiler's or linker's first error. The Python traceback after it only passes on the exit status.""",
    fix="""\
Install what is missing where the job runs: `build-essential`, `python3-dev`, `ninja`, or a CUDA toolkit of the
framework's version. Then delete the failed build's cache.""",
    advice=("The build needs gcc, g++, ninja, python3-dev and a CUDA toolkit (CUDA_HOME) where the job runs.",),
    remedies=(
        remedy_if(
            r"libdevice|(?:version of|launch|invoke) ptxas",
            "Install CUDA's nvcc package, which has ptxas and libdevice, put it on PATH, and set "
            "XLA_FLAGS=--xla_gpu_cuda_data_dir to its folder.",
        ),
        remedy_if(
            r"cannot open source file",
            "Install the CUDA toolkit's headers (nvidia-cuda-runtime, or a devel image), and set CUDA_PATH.",
        ),
        remedy_if(
            r"Python\.h|pyconfig\.h|python3-config",
            "Install Python's headers where the job runs: python3-dev, or python3-devel, for this Python's version.",
        ),
        remedy_if(
            r"(?:\bcu|\bnv|thrust|crt/)[\w./]*\W?: No such file",
            'Install the CUDA toolkit of the framework\'s version, with its headers (a "devel" image), and set '
            "CUDA_HOME.",
        ),
        remedy_if(
            r"(?P<header>[\w./+-]+)\W?:? (?:No such file|file not found)",
            "Install the development package (-dev) that holds {header}, or add its folder to CPATH.",
        ),
        remedy_if(
            r"GNU version|unrecognized command|-std=|C\+\+\d\d|old version of GCC|parameter packs|cc1plus",
            "Install a gcc and g++ version that this CUDA and framework support, and name them in CC, CXX and "
            "CUDAHOSTCXX.",
        ),
        remedy_if(
            r"error:",
            "Use the CUDA toolkit (CUDA_HOME), gcc and framework versions that this code was written for, then delete"
            " the build cache.",
        ),
    ),
    settle="which gcc g++ ninja nvcc; nvcc --version",
    leads_to=("library-mismatch",),
    signatures=(
        *sign(
            "Triton, runtime/build.py, and PyTorch, _inductor/cpp_builder.py",
            "Failed to find C compiler",
            "No working C++ compiler found",
            "Compiler: cl is not found",
            says="No C or C++ compiler was found.",
            remedy="Install gcc and g++ (build-essential) where the job runs, or name a compiler in CC and CXX.",
        ),
        *sign(
            "PyTorch, utils/cpp_extension.py",
            "Ninja is required to load",
            says="ninja was not found.",
            remedy="pip install ninja, and put the environment's bin folder on PATH.",
        ),
        *sign(
            "PyTorch, utils/cpp_extension.py, DeepSpeed and FlashInfer",
            "CUDA_HOME environment variable is not set",
            "CUDA_HOME does not exist",
            "Could not find nvcc",
            says="The CUDA toolkit was not found.",
            remedy="Install the CUDA toolkit, with nvcc, in the version that the framework was built for, and set "
            "CUDA_HOME.",
        ),
        *sign(
            "The shell",
            "not found",
            "No such file or directory",
            pattern=r"(?:^|[\s/])(?P<tool>nvcc|hipcc|ptxas|ninja|gcc|g\+\+|c\+\+|cmake"
            r"|python3-config): (?:command not found|not found|No such file)",
            says="The build needs {tool}, which was not found.",
            remedy="Install {tool} where the job runs, and put it on PATH. For nvcc, set CUDA_HOME too.",
        ),
        *sign(
            "GCC, Clang and MSVC",
            "fatal error",
            pattern=r"fatal error(?: C1083)?: (?:Cannot open include file: )?"
            r"\W?(?P<header>[\w./+-]+)\W?:? (?:No such file"
            r"|file not found)",
            says="The compiler did not find the header {header}.",
        ),
        *sign(
            "GCC, Clang, nvcc and MSVC",
            ": error:",
            ": error C",
            pattern=r"(?P<file>[\w.+-]+\.(?:c|cc|cpp|cu|cuh|h|hpp|hip|inl))(?::\d+:\d+"
            r"|\(\d+\)): error(?: C\d+)?: (?P<what>.{1,160})",
            vague=True,
            says="The compiler stopped in {file}: {what}",
        ),
        *sign(
            "GCC and nvcc, their drivers",
            "nvcc fatal",
            "error: unrecognized command",
            "cannot execute",
            "error trying to exec",
            "unsupported GNU version",
            "internal compiler error",
            pattern=r"nvcc fatal|unrecognized command.line|cc1|GNU version|compiler error",
            unless=r"architecture|Killed",
            vague=True,
            says="The compiler could not do what the build asked of it.",
        ),
        *sign(
            "The linker",
            "cannot find -l",
            pattern=r"cannot find -l(?P<name>[\w+-]+)",
            says="The linker did not find lib{name}.",
            remedy="Install lib{name}.so, or add its folder to LIBRARY_PATH (not only LD_LIBRARY_PATH). CUDA's are in"
            " $CUDA_HOME/lib64 and its stubs folder.",
        ),
        *sign(
            "Triton, backends/nvidia/driver.py",
            "libcuda.so cannot found",
            says="Triton did not find libcuda.so to link against.",
            remedy="Run ldconfig, make a symlink libcuda.so to libcuda.so.1, or name its folder in "
            "TRITON_LIBCUDA_PATH.",
        ),
        *sign(
            "Make",
            "no makefile found",
            "No rule to make target",
            says="make did not find what it was to build.",
            remedy="The package lacks its Makefile or sources: install it from a source checkout, and run make there.",
        ),
        *sign(
            "Make, Ninja and CMake",
            "make: *** [",
            "ninja: build stopped",
            "ninja: error",
            "CMake Error",
            vague=True,
            says="A build failed.",
        ),
        *sign(
            "XLA and NVRTC, which need parts of the toolkit",
            "t invoke ptxas",
            "cannot open source file",
            pattern=r"\w+Error: .*invoke ptxas|source file .?cuda",
            says="A part of the CUDA toolkit was not found.",
        )
        .also(
            "XLA, stream_executor/cuda",
            "find a suitable version of ptxas",
            "Failed to launch ptxas",
            "find libdevice directory",
            pattern=r"\w+Error: |NOT_FOUND|INTERNAL",
        )
        .also("XLA, its LLVM backend", "libdevice not found at"),
        *sign(
            "PyTorch, utils/cpp_extension.py",
            "cannot open shared object file",
            pattern=r"(?P<path>\S*(?:torch_extensions|cached_ops)/\S+)/[^/\s]+\.so: cannot open",
            says="An extension was not built: its build failed on another rank, or earlier.",
            remedy="Look for the compiler's error on the rank that built it (gcc, ninja, CUDA_HOME), then delete "
            "{path} and run again.",
        ),
    ),
)
