"""A library's refusal of its settings."""

from functools import partial

from firstfault.catalogue.signature import RAISED_IN_LIBRARY, guess, wording

_REFUSAL = (
    r"(?-i:(?:Value|Assertion|NotImplemented|Runtime|Usage|Argument)Error|Exception:|(?:Assertion|Check) failed"
    r"|\[ERROR\]|\berror: )"
)
_OPTION = r"(?-i:(?<![\w-])--[a-z][\w-]+)"
_NAME = r"(?-i:`[\w.-]+`|(?<![/.])\b[a-z][a-z\d]*(?:_[a-z\d]+)+\b(?![/(])|\b[A-Z][A-Z\d]*(?:_[A-Z\d]+)+\b(?!:))"
_RULE = (
    r"\b(?:must|should|needs?|requires?|required|only|cannot|can.t|not (?:yet |currently )?(?:support|allow"
    r"|compat|valid)"
    r"|unsupported|incompatible|invalid|unknown|unrecognized|exceeds?|(?:larger|greater|smaller|less|longer) than"
    r"|not (?:match|equal|set)|[<>]=? \w*max_|mutually|at (?:least|most)|please \w+)"
)
# These check tensors and arrays, which the program makes, and not settings.
_ABOUT_DATA = (
    r"\b(?:tensors?|shapes?|input_ids|inputs_embeds|(?<!head )dimensions?|arrays?|columns?|samples?|empty)\b"
    r"|\bExpected input"
    r"|to unpack|have dtype|be cast|of type|contiguous|\b\d-?D\b|\bscalar|\bleaf\b|requires? grad|\by_true\b|event loop"
    r"|inf checks|meta device|at dim \d"
    r"|INTERNAL ASSERT|invalid literal|could not convert|empty sequence|not in list|closed file|math domain"
)
_ABOUT_SETTINGS = (
    r"config|setting|option|argument|\bflag|checkpoint|tokenizer|template|\bmodel|parallel|world.size|process group"
    r"|\b(?:ranks|gpus?|nodes?|devices|steps|epochs|layers?|heads|zero|fsdp|ddp|deepspeed|lora|mesh|metric)\b"
    r"|batch.size|scheduler|optimizer|strategy|backend|quanti[sz]|adapter|data ?set|shard|precision|\b[bf]{1,2}p?16\b"
    r"|offload|\byou\b|\bplease\b|specif|enabled?\b|`"
    r"|one of|choose from|device string|(?<![\w-])--[a-z]|\bpath\b|director|folder|hostfile|registry"
    r"|already exists|\bhead\b|\bnum_|\bmax_"
)
_NOT_NUMERICS = (
    r"\A(?![^\n]*-packages.(?:torch.(?:nn|autograd|_|functional|utils)|numpy|scipy|pandas|sklearn|jax|tensorflow|keras"
    r"|triton|PIL|pyarrow))"
)
_NOT_IN_A_STEP = r"(?![\s\S]*\.py (?:forward|backward|__getitem__|\w+_step|execute_model|event_loop\w*|run_busy_loop) )"
_SETTING_UP = (
    r"[^\n]*(?:config\w*\.py |\.py _*(?:init|post_init|setup|validate|verify|check|create|build|prepare|configure"
    r"|from_pretrained))"
)

_refusal = partial(wording, "bad-configuration")
_possible_refusal = partial(guess, "bad-configuration")

WORDINGS = (
    _refusal(
        r"(?:environment variable|KeyError:) .?(?P<name>(?-i:(?:LOCAL_)?(?:RANK|WORLD_SIZE)))\b"
        r"|Default process group has not been initialized",
        remedy="Start the script with torchrun (or srun), which sets RANK and WORLD_SIZE, and call init_process_group.",
    ),
    _refusal(
        r"KeyError: .(?P<name>\w+)",
        near=r"\A[^\n]*\bos(?:\.py|>) __getitem__",
        remedy="Set the environment variable {name}, or start the job with the launcher that sets it.",
    ),
    _refusal(
        r"train_batch_size is not equal to micro_batch|global batch size .* not divisible",
        remedy="Make the global batch size equal micro batch size x gradient accumulation steps x data-parallel ranks.",
    ),
    _refusal(
        r"heads \((?P<heads>\d+)\) must be divisible by tensor parallel size",
        remedy="Choose a --tensor-parallel-size that divides {heads}, and use pipeline parallelism for the other GPUs.",
    ),
    _refusal(
        r"divisible by|not aligned with the quantized|world.size.{0,80}(?:!=|not |must|should|mismatch)|tp \* pp"
        r"|[=!]= world.size|than (?:default |the )?world.size"
        r"|Number of devices \d+ must"
        r"|(?:must|should) be (?:a )?multiple of",
        near=r"parallel|sharding|world.size|\btp|partition|quantiz|ensure_divisibility|mesh|heads|\d is not|size_[nk]",
        remedy="Choose tensor parallel and pipeline parallel sizes that divide the model's sizes, and whose product "
        "fits the number of ranks that the launcher starts.",
    ),
    _refusal(
        r"size mismatch for|Error\(s\) in loading state_dict|(?:Missing|Unexpected) key\(?s?\)? in"
        r"|Missing key in checkp"
        r"|weights were not initialized from checkpoint|no module or parameter named|Trying to set a tensor of shape"
        r"|loaded state dict (?:contains|has) a|ignore_mismatched_sizes"
        r"|KeyError: .[\w.]*(?:layers?|blocks|model)\.[\w.]+(?:weight|bias|scale|_proj)"
        r"|checkpoint.{0,100}(?:not match|mismatch|not equal)|mismatch.{0,60}checkpoint",
        remedy="Build the model with the config that the checkpoint was saved with (sizes, classes, vocabulary, "
        'parallel layout). If only names differ, as by "module.", rename the keys or load with strict=False.',
    ),
    _refusal(
        r"max_model_len \((?P<asked>\d+)\) is greater than the derived max_model_len \(\w+=(?P<limit>\d+)",
        remedy="Lower --max-model-len from {asked} to {limit}, or set VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 with RoPE "
        "scaling.",
    ),
    _refusal(
        r"maximum (?:context|model) length|longer than the (?:maximum|model)|exceeds? (?:the )?max\w*[ _](?:input|seq)",
        remedy="Shorten or truncate the input, or raise the limit (--max-model-len, --context-length, max_input_len).",
    ),
    _refusal(
        r"invalid literal for int.*: .(?:GPU|MIG)-",
        remedy="The library expects numbers in CUDA_VISIBLE_DEVICES: list indices and not UUIDs, or upgrade it.",
    ),
    _refusal(
        r"Must flatten tensors with uniform",
        remedy="Give all parameters of an FSDP unit one dtype, and set use_orig_params=True if some are frozen.",
    ),
    _refusal(
        r"no samples left|got num_samples=0|(?:data ?set|data ?loader) is empty",
        remedy="No samples were found: check the data's path, its filters, and that a batch is no larger than the set.",
    ),
    _refusal(
        r"trust_remote_code",
        remedy="Pass trust_remote_code=True (--trust-remote-code) if you trust the model's code.",
    ),
    _refusal(
        r"does not appear to have a file named|no file named \S+ .*found in|Can.t load (?:the )?\w+ for"
        r"|Unrecognized model"
        r"|Cannot find any model weights|Unrecognized configuration class",
        remedy="Point the model's path to a folder with its config.json, tokenizer and weights, and use the class that "
        "fits it.",
    ),
    _refusal(
        r"Attempting to unscale FP16 gradients|_unscale_cuda. not implemented for .BFloat16",
        remedy="Keep the trainable weights in float32 under fp16 mixed precision, or use bf16 without a loss scaler.",
    ),
    _refusal(
        r"Some specified arguments are not used|unrecognized arguments|no such option|Could not consume arg"
        r"|Unknown (?:command.line )?(?:argument|option|flag)|unexpected extra argument|Invalid value for .--",
        remedy="Remove or correct that argument. If it is spelt right, it belongs to another version of the program.",
    ),
    _refusal(
        r"\b\w*(?:Misconfiguration|Config(?:uration)?|Validation|Argument)(?:Error"
        r"|Exception)\b(?<!InvalidArgumentError)"
        r"|\b(?:omegaconf|hydra)\.errors|yaml\.\w+\.\w+Error|Could not (?:override|append to config)|is not in struct"
        r"|Missing mandatory value|Cannot find primary config|Error locating target",
    ),
)
# These go by the form of a sentence alone.
LOOSE_WORDINGS = (
    _refusal(
        r"(?:ValueError|AssertionError): .*?"
        r"(?P<setting>(?-i:\b(?!\w*(?:ERROR|STATUS|INVALID_ARG|PRECONDITION))[A-Z]{3,}(?:_[A-Z\d]+)+\b))",
        unless=_ABOUT_DATA,
        remedy="Set, correct or unset {setting}, as the message requires.",
    ),
    _refusal(rf"{_REFUSAL}.*?{_OPTION}", unless="non-zero"),
    _refusal(
        rf"{_REFUSAL}(?=.*{_RULE}).*?(?P<setting>{_NAME})",
        near=_NOT_NUMERICS + r"(?:[^\n]*(?:-packages| raise | assert )|\n|\Z)|Assertion failed|\[ERROR\]",
        unless=_ABOUT_DATA,
        remedy="Change {setting}, or the setting that it conflicts with, as the message requires.",
    ),
    _refusal(
        rf"{_REFUSAL}.*(?:not (?:\w+ )?(?:supported|compatible)|n.t support|not support|unsupported|only support"
        r"|incompatible with|mutually exclusive|at the same time)",
        near=rf"{_NOT_NUMERICS}(?:{RAISED_IN_LIBRARY}|\n|\Z)",
        unless=_ABOUT_DATA,
        remedy="Turn that feature off or choose a supported one, or upgrade {library:the library} if a newer version "
        "supports it.",
    ),
    _refusal(
        _REFUSAL,
        near=r"\A[^\n]*(?:config\w*(?:/\w+)?\.py|\w*args\w*\.py|arg_utils|arguments\.py|_connector\.py"
        r"| _*(?:validate|verify|check)_\w*(?:args|config)| __post_init__)",
        unless=_ABOUT_DATA,
    ),
    # What a library refuses on purpose before the first step, it was asked to set up.
    _refusal(
        r"(?:(?:Value|Assertion|NotImplemented)Error|Exception): (?:\S+ +){3}|RuntimeError: .*(?:`|\byou)",
        near=_NOT_NUMERICS + _NOT_IN_A_STEP + RAISED_IN_LIBRARY,
        unless=_ABOUT_DATA + r"|\b(?:failed|died|timed? ?out|unexpected)",
        remedy="{library} refused what it was asked to set up: change the setting that the message describes.",
    ),
    _possible_refusal(
        r"\b(?:Value|Assertion|NotImplemented|Runtime|Key)Error\b|Exception\b",
        near=rf"{_NOT_NUMERICS}{_NOT_IN_A_STEP}(?=(?:[^\n]*\n){{0,2}}?{_SETTING_UP}){RAISED_IN_LIBRARY}",
        suspects="library-mismatch python-exception",
        remedy="{library} failed while it set the job up: check the model's config, the parallel sizes and the data "
        "that it was given, or upgrade {library}.",
    ),
    _possible_refusal(
        rf"^(?!\S*(?:Name|Attribute|Index|Syntax|Local)Error|TypeError(?!.* --[a-z])|KeyError: \S+$)\S*(?:Error"
        rf"|Exception): "
        rf".*(?:{_ABOUT_SETTINGS})",
        near=rf"{_NOT_NUMERICS}{_NOT_IN_A_STEP}{RAISED_IN_LIBRARY}|\A(?:\n|\Z)",
        unless=_ABOUT_DATA,
        suspects="python-exception library-mismatch",
        remedy="Change the setting that the message describes, or upgrade {library:the library} if a newer version "
        "allows it.",
    ),
)
