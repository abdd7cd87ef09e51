"""`trainers.py trainer|lightning gloo|nccl host|gpu`: two ranks go through all that a long run can meet.

They pause to compile, evaluate and save, each until a file of that name exists. Then rank 1 is slow, on its host or its
GPU. Each report in `reports/` brings on the next trouble: a NaN loss, and then a loader that never returns.
"""

import importlib
import multiprocessing
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

FRAMEWORK, BACKEND, SLOW = sys.argv[1:]
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}
SAVED_AT, LEAD = 4, 12


def pause(name):
    if not Path(name).exists():
        os.write(1, f"pausing to {name}\n".encode())  # In one piece, as both ranks write.
    while not Path(name).exists():
        time.sleep(0.2)


def is_cued(name, step):
    return Path(name).exists() and step >= int(Path(name).read_text())


def cue(step):
    """Some steps ahead, so that both ranks and their loaders hear of it in time."""
    name = {1: "diverge", 2: "stall"}.get(len(os.listdir("reports")))
    if name and dist.get_rank() == 0 and not Path(name).exists():
        Path("cue").write_text(str(step + LEAD))
        os.rename("cue", name)


class Samples(torch.utils.data.Dataset):
    def __init__(self, size):
        self.size, self.served = size, 0

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        self.served += 1
        if is_cued("stall", self.served):
            Path("batches.fifo").read_bytes()  # STALL
        return {"inputs": torch.ones(8), "labels": torch.zeros(1)}


def slow_backend(graph, _):
    pause("compile")
    return graph


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.step = torch.nn.Linear(8, 1), 0
        self.squared = torch.compile(lambda error: (error * error).mean(), backend=slow_backend)

    def forward(self, inputs, labels):
        loss = self.squared(self.layer(inputs) - labels)
        if not self.training:
            pause("evaluate")
            return {"loss": loss}
        self.step += 1
        cue(self.step)
        time.sleep(0.04)
        if dist.get_rank() == 1 and self.step > SAVED_AT and not Path("diverge").exists():
            time.sleep(0.15) if SLOW == "host" else keep_the_gpu_busy()
        return {"loss": loss * float("nan") if is_cued("diverge", self.step) else loss}


def keep_the_gpu_busy():
    ballast = torch.ones(8192, 8192, device="cuda")
    for _ in range(12):
        ballast @ ballast


class SlowToPickle:
    def __reduce__(self):
        pause("save")
        return int, ()


def with_trainer():
    import transformers

    class Slow(transformers.Trainer):
        def _save_optimizer_and_scheduler(self, folder):
            if self.args.should_save:
                torch.save(SlowToPickle(), os.path.join(folder, "extra.pt"))
            dist.barrier()
            super()._save_optimizer_and_scheduler(folder)

    class Once(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_evaluate = control.should_save = state.global_step == SAVED_AT

    options = transformers.TrainingArguments(
        "checkpoints",
        per_device_train_batch_size=1,
        max_steps=5000,
        logging_steps=1,
        save_strategy="no",
        dataloader_num_workers=1,
        dataloader_pin_memory=False,
        use_cpu=BACKEND == "gloo",
        ddp_backend=BACKEND,
        ddp_find_unused_parameters=False,
        disable_tqdm=True,
        report_to=[],
    )
    trainer = Slow(Model(), options, train_dataset=Samples(10_000), eval_dataset=Samples(2), callbacks=[Once()])
    trainer.remove_callback(transformers.PrinterCallback)  # Nothing is printed, so only the values can show a NaN.
    trainer.train()


def with_lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Model()

        def training_step(self, batch):
            loss = self.model(**batch)["loss"]
            self.log_dict({"train_loss": loss, "recall": float("nan"), "rate": 0.1}, prog_bar=True)
            return loss

        def validation_step(self, batch):
            self.model(**batch)

        def on_train_batch_end(self, *_):
            if self.global_step == SAVED_AT:
                self.trainer.save_checkpoint("checkpoints/last.ckpt")

        def on_save_checkpoint(self, checkpoint):
            checkpoint["extra"] = SlowToPickle()

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    trainer = lightning.Trainer(
        accelerator="cpu" if BACKEND == "gloo" else "cuda",
        strategy="ddp",
        devices=1,
        num_nodes=2,
        max_steps=5000,
        num_sanity_val_steps=1,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    loader = torch.utils.data.DataLoader
    trainer.fit(Module(), loader(Samples(10_000), num_workers=1), loader(Samples(2)))


def rank_main(rank):
    place = {"RANK": rank, "NODE_RANK": rank, "LOCAL_RANK": 0, "WORLD_SIZE": 2, "NCCL_HOSTID": f"host{rank}"}
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1, "GLOO_SOCKET_IFNAME": "lo"}
    os.environ.update({name: str(value) for name, value in (place | meeting | LOOPBACK).items()})
    torch.set_num_threads(1)
    dist.init_process_group(BACKEND, init_method=f"file://{Path('store').absolute()}", rank=rank, world_size=2)
    with_trainer() if FRAMEWORK == "trainer" else with_lightning()


os.environ["HF_HUB_OFFLINE"] = "1"
if BACKEND == "gloo":  # Once for both ranks. On a GPU it could start CUDA, which no fork survives.
    for module in ("transformers.trainer",) if FRAMEWORK == "trainer" else ("lightning", "torch._dynamo"):
        importlib.import_module(module)
os.mkfifo("batches.fifo")
ranks = [multiprocessing.get_context("fork").Process(target=rank_main, args=(rank,)) for rank in (0, 1)]
for process in ranks:
    process.start()
for process in ranks:
    process.join()
sys.exit(1)
