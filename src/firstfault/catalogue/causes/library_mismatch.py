"""A library is missing, or is not the version that the program was built for."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, hint, remedy_if, sign

CAUSE = Cause(
    traits=Trait.VARIED | Trait.PROBED | Trait.OPTIONAL_LIBRARY | Trait.WORKED_AROUND,
    meaning="""\
The loader found no copy of cuDNN, cuBLAS, NCCL or another library, or found the wrong one. Often a system CUDA on
`LD_LIBRARY_PATH` shadows part of the set that came with the framework, so that two versions meet in one process. An
extension built against another version of the framework fails in the same way, with an undefined symbol.""",
    confirm="""\
Run `firstfault doctor`. `LD_DEBUG=libs COMMAND` shows which file each library was loaded from. Try the job with
`LD_LIBRARY_PATH` unset.""",
    fix="""\
- Take system CUDA folders off `LD_LIBRARY_PATH` when the framework brings its own libraries.
- Install the CUDA and cuDNN versions that the framework's release names, best in a fresh environment.
- Rebuild extensions after changing the framework.""",
    advice=(
        "Try with LD_LIBRARY_PATH unset, and install the CUDA and cuDNN versions that the framework was built for.",
    ),
    remedies=(
        remedy_if(
            r"undefined symbol: _Z\w*?(?:N|NK|St)?(?:2at|3c10|5torch|6caffe2)|torchvision::nms"
            r"|torchvision. has no|custom C\+\+ ops|_OpNamespace|libtorch|libc10",
            "This extension was built for another PyTorch: reinstall it in the version that matches your torch, or "
            "rebuild it from source (pip install --no-build-isolation --no-cache-dir).",
        ),
        remedy_if(
            r"GLIBCXX|CXXABI",
            "Load a newer libstdc++: conda install libstdcxx-ng, or put the newer one first on LD_LIBRARY_PATH.",
        ),
        remedy_if(
            r"GLIBC_",
            "Use a newer system or container, or an older wheel, or build the package from source for this glibc.",
        ),
        remedy_if(r"libGL\.so|libgthread|libglib", "Install libgl1 and libglib2.0-0, or use opencv-python-headless."),
        remedy_if(
            r"numpy", 'Install the NumPy that the package was built for (often "numpy<2"), or upgrade the package.'
        ),
        remedy_if(r"static TLS", "Import that library first, or name it in LD_PRELOAD."),
        remedy_if(
            r"OMP: Error", "Keep one OpenMP library in the environment. KMP_DUPLICATE_LIB_OK=TRUE only hides the clash."
        ),
        remedy_if(
            r"(?P<name>[\w.+-]+): cannot open shared",
            "Install the package that holds {name}, in that version, or add its folder to LD_LIBRARY_PATH. If it is a"
            " CUDA library of another version than yours, install a wheel for your CUDA.",
        ),
        remedy_if(
            r"undefined symbol|symbol lookup",
            "Unset LD_LIBRARY_PATH, which may shadow a library that came with the package, or reinstall both in "
            "matching versions.",
        ),
        remedy_if(
            r"not compiled with CUDA|CPU.only",
            "Reinstall the package in its CUDA build: for PyTorch, with --index-url "
            "https://download.pytorch.org/whl/cuXXX.",
        ),
        remedy_if(
            r"detected CUDA version|does not match the version",
            "Install the CUDA toolkit version that PyTorch was built with, and point CUDA_HOME to it.",
        ),
    ),
    settle="firstfault doctor",
    leads_to=("native-crash",),
    signatures=(
        *sign(
            "The dynamic loader",
            "cannot open shared object file",
            pattern=r"(?<![\w.+-])(?P<name>[\w.+-]+): cannot open shared",
            unless=r"libcuda\.so|libnvidia-ml|NCCL INFO|Could not load dynamic library|torch_extensions/|cached_ops/",
            says="The library {name} was not found.",
        ),
        *sign(
            "The dynamic loader",
            "undefined symbol",
            "symbol lookup error",
            "Symbol not found:",
            "DLL load failed",
            "not defined in file lib",
            unless=r"NCCL INFO|libcuda\.so|libnvidia-ml|symbols for architecture",
            says="A library lacks a symbol that another needs: their versions do not match.",
        ),
        *sign("The dynamic loader", "not found (required by", says="A system library is older than the program needs."),
        *sign(
            "Windows loader, as PyTorch and ONNX Runtime report it",
            "or one of its dependencies",
            "LoadLibrary failed with error",
            pattern=r"\.dll",
            says="A library or one of its dependencies was not found.",
        ),
        *sign(
            "cuDNN, its loader and status codes",
            "Could not load library libcudnn",
            "Could not load library cudnn",
            "Could not locate cudnn",
            "Could not locate zlibwapi",
            "Unable to load any of {libcudnn",
            "Cannot load symbol cudnn",
            "Cannot load symbol cublas",
            "VERSION_MISMATCH",
            "SUBLIBRARY_LOADING_FAILED",
            "RUNTIME_PREREQUISITE_MISSING",
            pattern=r"cudnn|cublas|zlib",
            says="A part of cuDNN or cuBLAS is missing, or has another version than the rest.",
        ),
        *sign(
            "XLA, stream_executor/cuda/cuda_dnn.cc",
            "Loaded runtime CuDNN library",
            pattern=r"library: (?P<found>[\d.]*\d).*? compiled with:? (?P<built>[\d.]*\d)",
            says="cuDNN {found} was loaded, but the framework was built for {built}.",
        ),
        *sign(
            "PyTorch, backends/cudnn and utils/cpp_extension.py, DeepSpeed and XLA",
            "cuDNN version incompatibility",
            "cuDNN version mismatch",
            "mismatches the version that was used to compile",
            "compiled with different CUDA",
            "does not match the version torch was compiled with",
            "does not match the version used to compile Pytorch",
            "operator torchvision::nms does not exist",
            says="Two packages were built for different versions of CUDA, cuDNN or PyTorch.",
        ),
        *sign(
            "PyTorch, torch/cuda/__init__.py",
            "Torch not compiled with CUDA enabled",
            says="This PyTorch build has no CUDA support.",
        ),
        *sign(
            "JAX, jax_plugins/cuda",
            "must be at least as new as the version against which JAX was built",
            "Outdated cuDNN installation found",
            "Outdated cuBLAS installation found",
            "Unable to load cuDNN",
            "Unable to load cuSPARSE",
            "Unable to load cuSOLVER",
            says="A CUDA library is missing, or older than JAX was built for.",
        ),
        *sign(
            "XLA, NVRTC and Numba",
            "failed to open libnvrtc-builtins",
            "failed to open nvrtc-builtins",
            "libNVVM cannot be found",
            says="A part of the CUDA toolkit was not found.",
        ).also("Chainer, backends/cuda.py", "CUDA environment is not correctly set up"),
        *sign(
            "Paddle, backends/dynload/dynamic_loader.cc",
            "that Paddle depends on is not configured correctly",
            "Cannot load cudnn shared library",
            says="A CUDA library that Paddle needs was not found.",
        ),
        *sign(
            "bitsandbytes and CTranslate2",
            "CUDA Setup failed despite",
            "is not found or cannot be loaded",
            says="A CUDA library was not found.",
        ).also("Paddle, backends/dynload", "Failed to find dynamic library"),
        *sign(
            "NumPy, C API checks",
            "numpy.dtype size changed",
            "compiled using NumPy 1.x cannot be run in",
            unless="RuntimeWarning",
            says="A package was built for another version of NumPy.",
        ),
        *alarm(
            "ONNX Runtime, python/onnxruntime_pybind_state.cc",
            "Failed to create CUDAExecutionProvider",
            says="ONNX Runtime could not load the CUDA and cuDNN versions that it needs.",
        ),
        *hint(
            "TensorFlow, dso_loader.cc",
            "Could not load dynamic library",
            "Cannot dlopen some GPU libraries",
            unless=r"libnvinfer|nvinfer|libcuda\.so|nvcuda",
            says="TensorFlow could not load a CUDA library.",
        ),
        *hint(
            "MXNet and Paddle, version checks",
            "cuDNN lib mismatch",
            "is compiled with CUDNN",
            says="The cuDNN that was loaded is not the one that the framework was built for.",
        ),
        *sign(
            "NCCL, src/init.cc", "Mismatched NCCL version detected", says="The ranks use different versions of NCCL."
        ),
        *sign(
            "torchvision, Horovod, CuPy and ONNX Runtime, checks at import",
            "load custom C++ ops",
            "HorovodVersionMismatchError",
            "CuPy is not correctly installed",
            "CUDA_PATH is set but CUDA",
            says="A package cannot load its compiled part, or the CUDA libraries that it needs.",
        ),
        *sign(
            "NVRTC, nvrtcResult and its log",
            "failed to load builtins",
            "NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
            says="NVRTC could not load its library of built-in functions.",
        ),
        *sign(
            "MMCV, NumPy, Triton and xFormers, version checks",
            "is used but incompatible",
            "module compiled against API version",
            "Error: Numpy is not available",
            "Triton only support CUDA",
            "Requires Flash-Attention version",
            "have a compatible aten::",
            unless="Warning",
            says="Two packages were built for different versions of each other.",
        ),
        *sign(
            "PyTorch and torchvision, an extension that did not load",
            "_OpNamespace",
            "partially initialized module",
            pattern="AttributeError: .?_OpNamespace|torchvision.? has no attribute .?extension",
            says="A package's compiled operators did not load, as happens when it was built for another PyTorch.",
        ),
        *sign(
            "MMCV, torchvision, MXNet and Paddle, builds for the CPU",
            "implementation for device cuda",
            "Could not run ",
            "Compile with USE_CUDA=1",
            "your paddle compiles with WITH_GPU",
            unless=r"Could not run (?!.?torchvision::\w+.? with arguments from the .?CUDA)",
            says="A package was built without its GPU code.",
        ).also("xFormers, ops/fmha", "t build with CUDA support", pattern="xFormers wasn"),
        *sign(
            "PyTorch, __init__.py, and the dynamic loader",
            "not found in the system path",
            "cannot allocate memory in static TLS block",
            pattern=r"lib\S+ not found|TLS block",
            says="A shared library could not be loaded.",
        ),
        *sign(
            "The OpenMP runtime",
            "OMP: Error #15",
            says="Two packages each loaded their own OpenMP library.",
        ),
        *sign(
            "The dynamic loader",
            "invalid ELF header",
            "file too short",
            pattern=r"\.so\b",
            unless="libcuda[.]so|libnvidia-ml",
            says="A shared library is damaged, or built for another system.",
        ),
        *sign(
            "CPython, for the compiled part of a PyTorch extension",
            "No module named",
            "cannot import name",
            "NameError: name",
            pattern=r"(?-i:^\w+Error: [\w ]+ \W?(?:[\w.]+\.)?_C\b)",
            says="A package's compiled part is missing.",
        ),
        *sign(
            "TensorRT and TensorRT-LLM, reading an engine",
            "Version tag does not match",
            "engine plan file is not compatible with this version",
            "d == a + length",
            "caused by using different TensorRT",
            says="The engine was built by another version than the one that loads it.",
            remedy="Rebuild the engine with the same TensorRT and TensorRT-LLM version, or container, that serves it.",
        ),
        *sign(
            "CPython, runpy",
            "No module named",
            pattern=r"^\S*python[\d.]*(?:\.exe)?: No module named (?P<name>\S+)",
            says="This Python has no module {name}.",
            remedy="Install {name} for this Python, or activate the right environment.",
        ),
        *hint(
            "rdma-core, libibverbs/init.c",
            "no userspace device-specific driver found",
            "t load driver",
            pattern=r"libibverbs",
            says="libibverbs has no provider for the network card.",
            remedy="Install the card's provider (ibverbs-providers, libmlx5) where the job runs.",
        ),
        *sign(
            "CPython, runpy",
            "Error while finding module specification",
            pattern=r"^\S*python[\d.]*(?:\.exe)?: (?P<what>.{1,200})",
            says="Python could not start the program: {what}",
            remedy="Install the package for the Python that runs the job. If it is your own code, run from the "
            "project's root, or add that to PYTHONPATH.",
        ),
    ),
)
