"""Credentials that can be told by their shape, for `--redact-secrets`."""

import re

# Where a word starts. In text that is not valid JSON, a line break may still be spelled `\n`.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_KEYS = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek and others
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
    r"AIza[\w-]{35,}|ya29\.[\w.-]{20,}",  # Google
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w.-]{20,}",  # GitHub, GitLab
    r"xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}",  # Slack
    r"[sr]k_(?:live|test)_\w{16,}|whsec_[\w+/=]{20,}",  # Stripe
    r"(?:hf|gsk|r8|npm)_[A-Za-z0-9]{30,}|(?:xai|pplx|nvapi|tvly|pypi)-[\w-]{30,}|(?:lsv2|pylf)_\w{30,}",
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JSON web tokens
)

SECRETS = (
    re.compile(f"{_START}(?:{'|'.join(_KEYS)})", re.ASCII),
    re.compile(r"(?:Bearer|bearer|BEARER) +[\w.~+/-]{20,}=*", re.ASCII),
    re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"),
    # The user and password in a URL.
    re.compile(r"(?<=://)[^\s/:@\"]{0,256}+:[^\s/@\"]{1,256}+(?=@)"),
)
