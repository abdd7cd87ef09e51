"""Secrets that are known by the name beside them, however a program, a shell or a launcher prints the two.

In each pattern the group `it` is the secret. Every repeat is bounded, so a long line costs linear time.
"""

from __future__ import annotations

import re

_QUOTE = r"""(?:\\{0,7}(?:["']|(?<=\\)u002[27])|&quot;|&#(?:39|x27);|%2[27])"""
"""Each `repr` of a `repr` adds backslashes, and JSON, HTML and URLs have their own spellings."""
_WORDS = (
    r"pass(?:words?|wd?|phrase|code)|requirepass|secrets?|credentials?|(?<=[_-])pwd"
    r"|(?:api|access|account|private|secret|auth|license|encryption|signing|wandb)[_. -]?keys?"
    r"|(?:app|client|consumer|master|ssh|subscription|openai|anthropic)[_-]?key|(?<![a-z])(?:psk|jwt)"
    r"|access_?signature|webhook(?:_url)?|wandb_api"
    r"|(?:hf|hub|huggingface|auth|access|api|bearer|refresh|session|private|github|gitlab|slack|bot|sas|security)"
    r"[_.-]?tokens?"
)
_QUALIFIER = r"(?:value|hash)?(?:_(?!(?:file|path|dir|name|env|type|len)[a-z]{0,3}\b)[a-z]{1,12}){0,2}"
"""As in `DB_PASSWORD_PROD` and `secretValue`."""
_NAME = (
    rf"(?:(?i:(?:{_WORDS}){_QUALIFIER})|_KEY|_PASS|_PAT|_AUTH|_DSN|TOKEN|Pwd|\bpwd|(?<=;)PWD"
    r"|(?<=[_.])pass|(?i:(?:db|user|admin|root)pass\b|\b(?:pass|pw)(?= ?=)))"
    r"(?:_?\d{1,3}|\[\d{1,3}\]|\.value)?"
)
_DASH = r"(?:(?<![\w-])|(?<=\\x00))--?"
_OPTION = rf"{_DASH}(?:[\w.-]{{0,40}}(?i:{_WORDS}|token|key)|(?:[\w.-]{{1,40}}[_.-])?(?:pass|pw|auth|sas))"

_MARKUP = r"(?:[*`]{1,2}|\x1b\[[\d;]{0,20}m)?"
_ANNOTATION = r":\s?(?:[\w.]{0,20}(?:[Ss]tr(?:ing)?|bytes)|Optional\[\w{1,20}\])(?: \| None)? ?"
_EQUALS = rf"(?:{_ANNOTATION}=|=>|->|<-|[:?+]=|==?|[:\uff1a]|%3[ADad])"
_ASSIGNED = rf"(?:{_QUOTE})?{_MARKUP}\]?\s{{0,80}}{_EQUALS}[ \t]{{0,80}}"
_REMARK = r"(?: is| [(\[][\w ]{1,30}[)\]]| for (?:\w{1,10} )?\S{1,200}(?=: ))"
"""Between a name and its colon, as in a prompt."""
_NEXT_ITEM = rf"{_QUOTE}\s{{0,4}},?\s{{0,80}}(?=[bu]?{_QUOTE})"
_NEXT_WORD = rf"(?:{_NEXT_ITEM}|,? {{1,80}}|\\? |\t|\\x00|\0|\^@|\s{{0,80}}\n\s{{0,80}}- )"
_NEXT_COLUMN = r"(?: ?\.{3,200} | {0,80}[|│] {0,80}| {2,80}|\t{1,8})(?![|│ ])"
_NEXT_FIELD = rf"(?:{_QUOTE})?:?[,\s]{{1,80}}(?:{_QUOTE})?"
_VALUE_FIELD = rf"(?:{_NEXT_FIELD}(?:Parameter)?[Vv]al(?:ue)?{_ASSIGNED})"
_NAME_FIELD = rf"{_NEXT_FIELD}(?:[Nn]ame|[Kk]ey){_ASSIGNED}(?:{_QUOTE})?[\w.-]{{0,60}}{_NAME}"

_IN_QUOTES = r"""(?:'"'"'|'\\''|(?!(?P=quote))(?:\\.|.)){1,4000}"""
_BARE = r"""(?!None\b|null\b|True\b|False\b|--)(?:\\[^"']|[^\s"',;&\\]|[,;&](?=[^\s"'])(?![\w.-]{1,40}=)){1,4000}"""
_LIST = rf"[\[({{]b?{_QUOTE}(?:[^\])}}]|(?<![\"'])[\])}}]){{1,4000}}[\])}}]?"
_WRAPPER = r"(?:[\w.]{0,30}Secret\w{0,5}\(|[Ff]ield\((?:default=)?|\(?\s{0,4}\n\s{1,80})"
_OPENING = rf"""{_WRAPPER}?[bfru$]{{0,2}}(?:""(?=")|''(?='\w))?(?P<quote>{_QUOTE})(?!--)"""
_VALUE = rf"(?:{_OPENING})?(?P<it>(?(quote){_IN_QUOTES}|(?:{_LIST}|{_BARE})))"
_QUOTED = rf"{_OPENING}(?P<it>{_IN_QUOTES})"
_RANDOM = r"(?=[\w+/-]{0,80}\d)(?=[\w+/-]{0,80}[A-Za-z])(?:(?=[\w+/-]{0,80}[A-Z])|(?=[a-z\d-]{16}))[\w+/=-]{8,4000}"
"""Beside a word that has other meanings, or in a sentence, only such a value is taken for a secret."""
_NO_WORD = r"(?=[^\s\d]{0,80}\d)(?=[^\sA-Za-z]{0,80}[A-Za-z])[\w!@#%^*+/=-]{6,4000}"
"""With letters and digits. That is enough after a name that has no other meaning."""
_FLAGS = rf"(?:{_NEXT_WORD}(?:{_QUOTE})?--[\w=-]{{1,40}}){{0,4}}"


def _after_command(commands: str, option: str) -> str:
    """A short option means a password only to some commands."""
    return rf"\b(?:{commands})\b[^|;&\n]{{0,200}}?(?<![\w-]){option}"


_PATTERNS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"(?P<quote>{_QUOTE})[\w.-]{{0,60}}{_NAME}=(?!None\b|{_QUOTE})(?P<it>{_IN_QUOTES})",  # '--password=a b'
        rf"{_NAME}{_VALUE_FIELD}{_VALUE}",  # Kubernetes: {name: DB_PASSWORD, value: x}
        rf"\b[Vv]alue{_ASSIGNED}{_QUOTED}(?={_NAME_FIELD})",
        rf"{_NAME}: (?:!!?\w{{1,20}} |[|>][+-]?\n[ \t]{{1,80}})(?P<it>[^\n]{{1,4000}})",  # YAML's tags and blocks
        # Without quotes, YAML's value is the rest of its line.
        r"(?mi:^[ \t-]{0,80}[\w.-]{0,60}pass(?:word|phrase): )"
        r"(?P<it>\w[^\s:=,]{0,200}(?: [^\s:=,#]{1,200}){1,20})(?m:$)",
        rf"--api-key (?P<it>{_RANDOM}(?: {_RANDOM}){{1,20}})",
        rf"{_OPTION}(?:=|{_NEXT_WORD}){_VALUE}",
        rf"{_NAME}(?!{_VALUE_FIELD})(?:{_REMARK}?{_ASSIGNED}|{_NEXT_ITEM}|{_NEXT_COLUMN}(?!value\b)){_VALUE}",
        rf"{_NAME}(?: is| was)?[ (]{_QUOTED}",  # SQL, or a call
        rf"(?:(?i:identified by )|(?:set|save)_token\(){_QUOTED}",
        rf"{_NAME}(?: is | was | - |[ ,;-]|, |\.{{3,200}}|:\n {{1,80}})(?P<it>{_NO_WORD})(?![\w(\[:]|\.\w)",
        rf"{_NAME}{_QUOTE}(?:\) or |,[^()\n]{{0,80}}?\bdefault=){_QUOTED}",
        rf"(?:(?<![a-z])auth ?= ?|Auth|\blogin)[(\[]{_QUOTE}[\w.@-]{{0,80}}{_NEXT_ITEM}{_QUOTED}",
        rf"\blogin\((?:key=)?{_QUOTED}(?={_QUOTE}(?:\)|, \w{{1,40}}=))",
        rf"\bwandb{_NEXT_WORD}(?:{_QUOTE})?login{_FLAGS}{_NEXT_WORD}(?=[^\s|]{{0,80}}\d){_VALUE}",
        rf"\becho (?:-n )?{_VALUE}(?:{_QUOTE})? ?\|[^|\n]{{0,200}}--(?:password-stdin|with-token)",
        rf"(?:\b(?:setenv|ENV|set(?: -\w{{1,3}})?|login \S{{1,80}}) )[\w.-]{{0,60}}{_NAME} {_VALUE}",
        rf"[<>][\w:.-]{{0,60}}{_NAME}(?:</\w{{1,20}}>\s{{0,80}}<value)?>"
        r"(?:<!\[CDATA\[)?(?P<it>[^<]{1,4000}?)(?:\]\]>)?</",
        _after_command(r"mysql\w{0,10}|mariadb|sshpass|7z[ar]?", "-p") + rf"(?!{_NEXT_ITEM}){_VALUE}",
        _after_command("sshpass|login|mongo(?:sh|dump)?", "-p") + _NEXT_WORD + _VALUE,
        _after_command("redis-cli", "-a") + _NEXT_WORD + _VALUE,
        _after_command("zip|unzip|sqlcmd|bcp", "-P") + _NEXT_WORD + _VALUE,
        _after_command(r"ldap\w{1,10}", "-w") + _NEXT_WORD + _VALUE,
        _after_command("ssh-keygen", "-[NP]") + _NEXT_WORD + _VALUE,
        _after_command("openssl", "(?:-k|-passin|-passout)") + _NEXT_WORD + _VALUE,
        _after_command("smbclient", "-U") + rf"(?:{_NEXT_WORD})?(?:{_QUOTE})?[\w.@/\\-]{{1,80}}%{_VALUE}",
        rf"(?:\bAUTH(?: [\w.-]{{1,80}})?? |--wandb(?:=|{_NEXT_WORD})(?:{_QUOTE})?(?={_RANDOM}))(?P<it>{_NO_WORD})",
        rf"(?i:tokens){_ASSIGNED}(?=[\[(]b?{_QUOTE}{_RANDOM}){_VALUE}",
        rf"\bvault login (?!-){_VALUE}",
        rf"\bhtpasswd -\w{{0,4}}b\w{{0,4}} \S{{1,200}} \S{{1,80}} {_VALUE}",
        rf"\bmc alias set (?:\S{{1,200}} ){{3}}{_VALUE}",
        r"\becho \S{1,80}?:(?P<it>[^\s|\"']{1,200})[\"']? ?\| ?(?:sudo )?chpasswd",
        r"\w:(?P<it>[^\s:@]{1,200})@(?:tcp|unix)\(",  # Go's address of a database
        _after_command("curl", "(?:-u|--user)") + rf"(?:=|{_NEXT_WORD})?(?:{_QUOTE})?[\w.@-]{{0,80}}:{_VALUE}",
        rf"(?i:\bbearer |authorization(?:{_ASSIGNED}|{_NEXT_ITEM})b?(?:{_QUOTE})?(?:[a-z-]{{3,10}} )?)"
        r"(?P<it>[\w.~+/=-]{8,})",
        rf"(?i:cookie){_ASSIGNED}b?(?:{_QUOTE})?(?P<it>[^\"']+)",
        rf"(?i:{_WORDS}|token|(?<![a-z])(?:key|pw|pass|auth|sig))(?: is| provided)?(?:{_ASSIGNED}|{_NEXT_COLUMN}| )"
        rf"(?:{_QUOTE})?(?P<it>{_RANDOM})(?![\w+/=(\[-]|\.\w)",
        rf"(?i:(?<![a-z])(?:token|(?-i:pass)|auth|pin|otp|sas|signature|session_?id)"
        rf"(?:{_ASSIGNED}(?:\w{{1,40}}:)?| (?={_QUOTE}))|authorization: \w{{3,10}} )(?:{_QUOTE})?"
        rf"(?P<it>{_NO_WORD})(?![\w(\[]|\.\w)",
        # A model's tokens are not secret, so here the value must look like one.
        rf"(?i:token)(?:{_ASSIGNED}|{_NEXT_ITEM}(?=\S{{0,40}}\d))b?(?:{_QUOTE})?"
        r"(?P<it>[\w.~+/=-]{8,})(?![\w.~+/=(\[-])",
    )
)
_WITHOUT_A_NAME = tuple(pattern for pattern in _PATTERNS if _NAME not in pattern.pattern)


def patterns_for(text: str) -> tuple[re.Pattern[str], ...]:
    """Names are slow to look for and most texts have none, so they are looked for once."""
    return _PATTERNS if re.search(_NAME, text) else _WITHOUT_A_NAME
