"""Argon2id, with the library's defaults from RFC 9106."""

import secrets
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

_hasher = PasswordHasher()
_turns = ThreadPoolExecutor(2)  # each hash takes 64 MB


def hash_password(password: str) -> str:
    return _turns.submit(_hasher.hash, normalised(password)).result()


def is_right(password: str, password_hash: str | None) -> bool:
    """With no hash it takes just as long, so that timing does not tell which names exist."""
    try:
        checking = _turns.submit(_hasher.verify, password_hash or _decoy(), normalised(password))
        return checking.result()
    except VerifyMismatchError:
        return False


def normalised(text: str) -> str:
    """A Chinese keyboard may type the same letters at full width."""
    return unicodedata.normalize("NFKC", text)


@cache
def _decoy() -> str:
    return hash_password(secrets.token_hex())
