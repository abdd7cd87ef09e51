"""A class label is outside the number of classes."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    traits=Trait.ASSERTED,
    element="label",
    meaning="""\
A loss got a target that is negative, or not below the number of classes that the model puts out. Labels that count
from 1, a last layer with too few outputs, and a "void" value such as 255 or -1 that is not the loss's
`ignore_index` all do this.

The loss kernel asserts on the GPU, so the exception usually comes later, from `backward()` or `.item()`.""",
    confirm="""\
Run `firstfault check-data --limit LABEL_COLUMN=CLASSES FILE`, or run the job under `firstfault run` to see the
label and its place in the batch.""",
    fix="""\
- Map the labels to 0 through classes - 1.
- Give the last layer one output for each class, background included.
- Pass the padding or void value as `ignore_index`.""",
    advice=(
        "Labels must run from 0 to the number of classes minus 1, or equal the loss's ignore_index.",
        "Check that the last layer has one output for each class.",
    ),
    settle="firstfault check-data --limit COLUMN=CLASSES FILE",
    leads_to=("device-assert", "illegal-memory-access"),
    clues=r"cross_?entropy|nll_?loss|criterion|loss_f",
    signatures=(
        *sign(
            "PyTorch, aten/src/ATen/native/LossNLL.cpp",
            "is out of bounds.",
            pattern=r"Target (?P<value>-?\d+) is out of bounds",
            says="Label {value} is outside the number of classes.",
        ),
        *sign(
            "PyTorch, aten/src/ATen/native/Onehot.cpp",
            "Class values must be smaller than num_classes",
            "Class values must be non-negative",
            says="one_hot got a label outside the number of classes.",
        ),
        *sign(
            "PyTorch 1.x, THNN/generic/ClassNLLCriterion.c",
            "cur_target",
            pattern="n_classes",
            vague=True,
            says="A class label is outside the number of classes.",
        ).also(
            "Paddle, phi/kernels/gpu/cross_entropy_kernel.cu",
            "The value of label",
            "label value should",
            pattern="expected|should",
        ),
        *sign(
            "TensorFlow, core/kernels/sparse_xent_op.cc",
            "Received a label value of",
            pattern=r"value of (?P<value>-?\d+) which is outside the valid range of \[(?P<low>0), (?P<high>\d+)\)",
            says="Label {value} is outside the {high} classes.",
        ),
        *sign(
            "Chainer, functions/loss/softmax_cross_entropy.py",
            "Each label",
            pattern="need to satisfy",
            says="A class label is outside the number of classes.",
        ),
        *sign(
            "YOLO, its check of the data set",
            "Possible class labels are",
            pattern=r"^\w+Error: ",
            says="A label is not below the number of classes.",
        ),
    ),
)
