import json
import pprint
import re
import shlex
import subprocess
from argparse import Namespace
from subprocess import CalledProcessError
from urllib.parse import urlencode

import pytest

from firstfault.render.redaction import Redactor

KEY = "Zq8" * 12  # made up, as are all the names here


def hidden(*lines):
    redactor = Redactor(lines)
    return "\n".join(map(redactor.hide, lines))


@pytest.mark.parametrize(
    "line",
    [
        "Authorization: Bearer plum91",
        "Invalid token 'plum91xyz'",
        "{'token': 'plum91'}",
        "pass: plum91",
        "auth: etl:plum91",
        "SENTRY_DSN=plum91",
        "session_id=plum91",
        "  password: correct horse plum91",
        "vault login plum91",
        "AUTH plum91",
        "AUTH etl plum91",
        "train.py --sas plum91",
        "['train.py', '--wandb', 'plum91Zq8x']",
        "api_tokens=['plum', 'plumtree']",
        "tokens=['plum91Zq8x', 'plum']",
        "htpasswd -cb users etl plum91",
        "echo etl:plum91 | chpasswd",
        "mc alias set store http://localhost etl plum91",
    ],
)
def test_a_short_or_positional_secret_is_hidden(line):
    assert "plum" not in Redactor([line]).hide(line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('File "/home/quill/proj/train.py", line 3', 'File "/home/<user-1>/proj/train.py", line 3'),
        ("/global/homes/q/quill/a.py", "/global/homes/q/<user-1>/a.py"),
        (r"C:\Users\Quill Pen\a.py", r"C:\Users\<user-1>\a.py"),
        ("/scratch/quill/run /tmp/torchinductor_quill/ab", "/scratch/<user-1>/run /tmp/torchinductor_<user-1>/ab"),
        ("quill@larch:~/proj$ python a.py", "<user-1>@<host-1>:~/proj$ python a.py"),
        ("larch:4121:4177 [1] NCCL WARN", "<host-1>:4121:4177 [1] NCCL WARN"),
        ("[larch:04121] *** Process received signal", "[<host-1>:04121] *** Process received signal"),
        ("[larch:4121 :0:4177] Caught signal 11", "[<host-1>:4121 :0:4177] Caught signal 11"),
        ("srun: error: larch: task 3: Killed", "srun: error: <host-1>: task 3: Killed"),
        ("*** JOB 77 ON larch CANCELLED AT", "*** JOB 77 ON <host-1> CANCELLED AT"),
        ("  host      : larch", "  host      : <host-1>"),
        ("MASTER_ADDR=larch", "MASTER_ADDR=<host-1>"),
        ("Mar  1 10:41:30 larch kernel: NVRM: Xid", "Mar  1 10:41:30 <host-1> kernel: NVRM: Xid"),
        ("closed by remote peer larch<40123>", "closed by remote peer <host-1><40123>"),
        ("failed to connect to [larch]:29500", "failed to connect to [<host-1>]:29500"),
        ("failed to connect to larch:29500", "failed to connect to <host-1>:29500"),
        ("lost larch.hpc.example.edu.", "lost <host-1>."),
        ("from trainer-0.trainer.ml.svc.cluster.local", "from <host-1>"),
        ("on ip-192-0-2-7 and dgx-a12", "on <host-1> and <host-2>"),
        ("192.0.2.7<4000> to 192.0.2.8:80, 192.0.2.7.", "<address-1><4000> to <address-2>:80, <address-1>."),
        ("peer fe80::1c2:3ff:fe04:506%ib0 ::ffff:192.0.2.7", "peer <address-2>%ib0 ::ffff:<address-1>"),
        ("ether 00:00:5E:00:53:af up", "ether <address-1> up"),
        ("GPU-5f0c1d2e-0000-1111-2222-333344445555 fell", "<gpu-1> fell"),
        ("mail quill.pen+x@example.com now", "mail <email-1> now"),
        ("GET https://quill:p@ss@example.com:8443/a?sig=1 x", "GET https://<secret-1>@<host-1>:8443/<path> x"),
        ("https://x:y@github.com/pytorch/a", "https://<secret-1>@github.com/<path>"),
        ("s3://acme-private/runs/7", "s3://<host-1>/<path>"),
        (f"using hf_{KEY} and ghp_{KEY}", "using <secret-1> and <secret-2>"),
        ("AWS_SECRET_ACCESS_KEY=ab/cd+ef next", "AWS_SECRET_ACCESS_KEY=<secret-1> next"),
        ('{"password": "two words", "lr": 1}', '{"password": "<secret-1>", "lr": 1}'),
        ("login(token='abcd1234efgh')", "login(token='<secret-1>')"),
        ("train.py --api-key abc --lr 1", "train.py --api-key <secret-1> --lr 1"),
        ("Authorization: Bearer abc.def-ghi", "Authorization: Bearer <secret-1>"),
        (f"wandb login {'0a1b' * 10}", "wandb login <secret-1>"),
        (f"key {KEY}", "key <secret-1>"),
        ("got tensor([[ 101, 2023], [-1.5e-3, nan]], device='cuda:0')", "got tensor(<contents>, device='cuda:0')"),
        ("prompt_token_ids=[1, 2, 3, 4, 5, 6, 7, 8, 9], n=1", "prompt_token_ids=<contents>, n=1"),
    ],
)  # fmt: skip
def test_private_things_get_stand_ins(line, expected):
    assert hidden(line) == expected


@pytest.mark.parametrize(
    "line",
    [
        "c10::cuda::CUDACachingAllocator::malloc at c10::Error, x[1::2]",
        "libcudnn.so.9.1.0.70, nvidia-cublas-cu12==12.4.5.8, NCCL version 2.21.5+cuda12.4, driver 580.65.06",
        "cuDNN 9.1.0.70",
        "NVRM: Xid (PCI:0000:3b:00): 79, at 10:41:30.180",
        "[rank1]:[E1225 10:41:30.180933598 ProcessGroupNCCL.cpp:2119] [PG ID 0 Rank 1] [socket.cpp:4697]",
        "[rank0]:12 of them",
        "y = self.net(x) + model.encoder.net + torchvision.io.read_image(p) + tf.io",
        "pad_token_id=50256, max_tokens=512, tokenizer=bert-base-uncased",
        "host = grid.get()",
        "['train.py', '--use-auth-token', '--lr', '1', '--max-tokens', '512'], columns ['token', 'attention_mask']",
        "Namespace(hf_token=None, eos_token='</s>'), password is wrong, mkdir -p out, PWD=/opt",
        "loss went NaN in the forward pass: layer 3",
        "next_token = torch.multinomial(probs, 1)",
        "listening on 127.0.0.1:29500, 0.0.0.0 and tcp://localhost:1234",
        "Search for `cudaErrorAssert' in https://docs.nvidia.com/cuda/cuda-runtime-api/group__CUDART__TYPES.html for",
        "block: [35,0,0], thread: [31,0,0], shape torch.Size([2, 3, 4, 5, 6])",
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
        "Missing key layer1_weight, key='LayerNorm2.bias', key=Conv2dBlock(3), password_file=/etc/db, MAX_TOKENS=512",
        "srun: error: Unable to create step",
        "AUTH failed, tokens=['Hello', 'GPT4'], --wandb my-project-2 --wandb online",
        "PASS: test_layer12, ConvertLayoutPass: layer12 failed, NCCL_BYPASS=1, the secret is missing",
        "export TORCH_NCCL_TRACE_BUFFER_SIZE=2000 NCCL_IB_HCA=mlx5_0",
    ],
)
def test_what_a_maintainer_needs_stays(line):
    assert hidden(line) == line


SECRET = "plum tree,91'x"
COMMAND = ["mysql", "--user", "etl", "--password", SECRET, "sales"]
JOINED = ["train.py", f"--hub-token={SECRET}", "sales"]
VARIABLES = {"DB_PASSWORD": SECRET, "TABLE": "sales"}


@pytest.mark.parametrize(
    "line",
    [
        *(show(words) for words in (COMMAND, JOINED) for show in (repr, json.dumps, shlex.join)),
        *(repr(shown) for shown in (tuple(COMMAND), list(map(str.encode, COMMAND)), json.dumps(COMMAND))),
        *(show(VARIABLES) for show in (repr, json.dumps, urlencode, lambda them: repr(list(them.items())))),
        json.dumps(json.dumps(VARIABLES)),
        json.dumps([{"name": name, "value": value} for name, value in VARIABLES.items()]),
        pprint.pformat(COMMAND, width=20),
        repr({name.encode(): value.encode() for name, value in VARIABLES.items()}),
        repr(Namespace(hf_token=SECRET, table="sales")),
        repr(CalledProcessError(1, COMMAND)),
        subprocess.list2cmdline(COMMAND),
        'os.environ["WANDB_API_KEY"] = "plum91"  # sales',
        'password: str = "plum91", table: str = "sales"',
        "headers=[('Authorization', 'Basic plumtree91'), ('Table', 'sales')]",
        "+ export PGPASSWORD=$'plum\\n91' TABLE=sales",
        r"train.py --api_key plum\ 91 sales",
        'declare -x AWS_SESSION_TOKEN="plum91" sales',
        "setenv HF_TOKEN plum91 sales",
        "srun --export=ALL,HF_TOKEN=plum91,TABLE=sales",
        "mpirun -x MYSQL_PWD=plum91 sales",
        "docker run -e DB_PASS=plum,91 sales",
        "docker login -u etl -p plum91 sales",
        "['sshpass', '-p', 'plum91', 'ssh', 'sales']",
        "mysql -u etl -pplum91 sales",
        "curl -s -u etl:plum91 sales",
        "unzip -P plum91 sales.zip",
        "openssl enc -d -k plum91 -in sales",
        "smbclient //files/sales -U etl%plum91",
        "etl:plum91@tcp(db:3306)/sales",
        "password: !!str plum91\ntable: sales",
        "api_key: >-\n  plum tree\ntable: sales",
        "java -Ddb.password=plum91 -password plum91 sales",
        'Command "tool" "--secret" "plum91" "sales"',
        r"tool\x00--password\x00plum91",
        "args:\n  - --password\n  - plum91\n  - sales",
        "- name: DB_PASSWORD\n  value: plum91\n- name: sales",
        "  wandb_api_key ................... plum91 sales",
        "| hf_token | plum91 | sales |",
        "HF_TOKEN      plum91 sales",
        "Server=sales;Uid=etl;Pwd=plum91;",
        "<db><password>plum91</password>sales</db>",
        "machine sales login etl password plum91",
        "Command '['wandb', 'login', '--relogin', 'plum91']' failed in sales",
        'wandb.login(key="plum91", project="sales")',
        "+ echo plum91 | docker login -u sales --password-stdin",
        'get(sales, auth=("etl", "plum91"))',
        'add_argument("--password", type=str, default="plum91", help="sales")',
        'os.environ.get("HF_TOKEN") or "plum91"  # sales',
        "DB_PASSWORD_PROD=plum91 SECRET_KEY_BASE=tree TABLE=sales",
        "non-default args: {'api_key': ['tree', 'plum91'], 'model': 'sales'}",
        "vllm serve --api-key Plum91abcd Tree91abcd --model sales",
        "password=SecretStr('plum91'), secret=r'tree', table='sales'",
        'password = """plum91"""  # sales',
        "Secret Key: plum91 sales",
        "Incorrect API key provided: Qplum91abc. sales",
        "Namespace(key='Qplum91abc', db_pw='Qtree91abc', table='sales')",
        "{'Authorization': 'plumtree91', 'Table': 'sales'}",
        "Command '['tool', '--table', 'sales', '--password', 'plum91",
        *("The password is plum91 for sales", "sales: spark.hadoop.fs.s3a.secret.key plum91", "setx HF_TOKEN plum91"),
        *("Password for user sales: plum91", "API key (sales): plum91", "**password**: plum91", "dbPass=plum91"),
        *("CREATE USER sales WITH PASSWORD 'plum';", "ALTER USER sales IDENTIFIED BY 'plum'", '#define API_KEY "plum"'),
        *('sales.setPassword("plum")', 'ftp.login("sales", "plum")', "http_auth=('sales', 'plum')"),
        *('api_key: SecretStr = "plum"', 'password: str = Field(default="plum")', "HF_TOKEN ?= plum"),
        *('password = (\n    "plum"\n)', "api_key:\n    plum91\ntable: sales", "password:\n  value: plum"),
        *("passwords = {'etl': 'plum', 'b': 'tree'}, table='sales'", "credentials=('etl', 'plum') sales"),
        *('{"value": "plum", "name": "HF_TOKEN"}', "ParameterKey=DBPassword,ParameterValue=plum sales"),
        *("<name>fs.s3a.secret.key</name><value>plum</value>", "<password><![CDATA[plum]]></password>"),
        *("password&quot;:&quot;plum&quot;,sales", "password%22%3A%22plum%22 sales", "\x1b[1mpassword\x1b[0m: plum"),
        *("master_key: plum sales", "x-amz-security-token: plum sales", "sqlcmd -P plum sales", "7z x -pplum sales"),
    ],
)
def test_a_secret_beside_its_name_is_hidden_whole_and_its_neighbours_stay(line):
    text = hidden(line)
    assert not re.search("plum|tree|91|'x", text), text
    assert ("sales" in text) == ("sales" in line), text


def test_a_secret_learnt_in_one_place_is_hidden_in_all():
    assert hidden("denied: plum91", "['--password', 'plum91']") == "denied: <secret-1>\n['--password', '<secret-1>']"


def test_a_name_learnt_in_one_place_is_hidden_in_all():
    text = hidden("LARCH said so to quill in nccl_larch_7.log; larches grow", "host: larch.example.com /home/quill")
    assert text == ("<host-1> said so to <user-1> in nccl_<host-1>_7.log; larches grow\nhost: <host-1> /home/<user-1>")


def test_a_host_named_like_an_ordinary_word_does_not_take_the_word_with_it():
    assert hidden("gpu:1:2 [0] NCCL WARN the gpu is lost") == "<host-1>:1:2 [0] NCCL WARN the gpu is lost"


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "a.",
        "1",
        "1,",
        "[1 ",
        "a@",
        "a-",
        "x://",
        " ",
        "hf_",
        "A1a+",
        "2000:",
        "'",
        "\\",
        "mysql ",
        "--keys",
        "TOKEN",
    ],
)
def test_a_long_line_does_not_stall(unit):
    assert hidden("tensor([" + unit * 5000 + " /home/quill").endswith("/home/<user-1>")
