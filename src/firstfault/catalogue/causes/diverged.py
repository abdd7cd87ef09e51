"""The loss or the gradients became NaN or infinite, and stayed so."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    title="training diverged",
    traits=Trait.LASTING,
    meaning="""\
The loss or the gradients became NaN or infinite, and stayed so. The job may run on to its end, but learns nothing,
and its later checkpoints are probably ruined. A loss scaler that skips a few steps is normal.""",
    confirm="""\
Resume from before the first bad step under `firstfault run --check nan`, which stops at the operator that makes the
first NaN.""",
    fix="""\
Use bfloat16 where float16 overflows. If the loss rose first, lower the learning rate or clip gradients. If it
always happens at the same step, look at that batch.""",
    advice=(
        "Resume from a checkpoint before the first bad step, in bf16 or fp32 if it ran in fp16.",
        "If the loss rose first, lower the learning rate or clip gradients; if not, look at that step's data.",
    ),
    settle="firstfault run --check nan -- COMMAND",
    signatures=(
        *sign("fairseq, trainer.py", "gradients are Nan/Inf", says="The gradients are NaN or infinite.").also(
            "PyTorch, torch/nn/utils/clip_grad.py", "is non-finite, so it cannot be clipped"
        ),
        *sign(
            "DeepSpeed, runtime/fp16/loss_scaler.py",
            "Current loss scale already at minimum",
            says="Gradients overflow even at the smallest loss scale.",
        )
        .also("fairseq, optim/dynamic_loss_scaler.py", "Minimum loss scale reached")
        .also(
            "Apex, fairseq and DeepSpeed, their loss scalers",
            "loss scale to",
            "scale: 1, reducing to",
            pattern=r"scale to:? (?:0\.00|0\.0$|[\d.]+e-\d)|scale: 1, reducing to 1\b",
        ),
        *sign(
            "Megatron-LM, pretrain_gpt.py and core/distributed",
            "found NaN in local",
            "found Inf in local",
            says="The loss or the gradients hold a NaN or an infinity.",
        ),
        *sign(
            "Detectron2, engine/train_loop.py",
            "Loss became infinite or NaN",
            "contain Inf/NaN. Training has diverged",
            says="Training diverged to a NaN or an infinity.",
        ).also(
            "torchvision, references/detection/engine.py",
            "Loss is nan, stopping training",
            "Loss is inf, stopping training",
        ),
        *sign(
            "Keras, callbacks/terminate_on_nan.py",
            "Invalid loss, terminating training",
            says="The loss became NaN or infinite.",
        ).also("TensorFlow, basic_session_run_hooks.py", "NaN loss during training", "Model diverged with loss = NaN"),
        *sign(
            "Common wording in training scripts",
            "NaN",
            "non-finite",
            "not finite",
            "infinite",
            pattern=r"(?:^[\w.]*(?:Error|Exception): |(?=.*\b(?:stopping|stopped|exiting|aborting"
            r"|terminating)\b))(?=.{0,80}(?:loss|grad)).{0,80}\b(?:NaNs?|non-finite|not finite|infinite)\b",
            unless=r"returned nan values in its|skip|early.?stop|[:=] ?(?:True|False)",
            says="The job stopped itself on a loss or gradient that was not finite.",
        ),
    ),
)
