"""The user's contact address for the User-Agent header. It is remembered outside the run."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path

from kge.errors import ConfigError, RunError
from kge.io.files import open_atomic
from kge.io.resources import get_cache_directory

log = logging.getLogger(__name__)

# The forms that Wikimedia recognizes. It limits other clients to 10 requests per minute.
_RECOGNIZED_CONTACT = re.compile(r"[^\s@]@[^\s@.]+\.\w|https?://\S|\[\[(?:\w+:)*User:[^\]]+\]\]")
_BARE_USER_PAGE = re.compile(r"User:([^\[\]@]+)", re.IGNORECASE)


def resolve_contact(contact: str | None) -> str:
    """Return `contact`, else `KGE_CONTACT`, else the remembered address, or raise `ConfigError`."""
    contact = contact or os.environ.get("KGE_CONTACT") or _read_remembered_contact()
    if contact and (normalized_contact := _normalize_contact(contact)):
        return normalized_contact
    problem = (
        f"Wikimedia would not recognize the contact {contact!r}."
        if contact
        else "HTTP requests need a contact for the User-Agent header."
    )
    raise ConfigError(
        f"{problem} Pass your e-mail address, a URL or User:NAME with --contact, "
        "or set the environment variable KGE_CONTACT."
    )


def remember_contact(contact: str | None) -> None:
    """Save a valid `contact` as the default for later commands, such as an export."""
    if not contact or not _normalize_contact(contact) or contact == _read_remembered_contact():
        return
    try:
        get_cache_directory()
        with open_atomic(_get_contact_path()) as file:
            file.write(contact)
    except (OSError, RunError) as error:
        log.warning("The contact cannot be remembered, so repeat --contact next time: %s", error)


def _normalize_contact(contact: str) -> str | None:
    contact = contact.strip()
    if user_page := _BARE_USER_PAGE.fullmatch(contact):
        contact = f"[[User:{user_page[1]}]]"
    return contact if contact.isprintable() and _RECOGNIZED_CONTACT.search(contact) else None


def _read_remembered_contact() -> str | None:
    with suppress(OSError, UnicodeDecodeError):
        return _get_contact_path().read_text("utf-8")
    return None


def _get_contact_path() -> Path:
    return get_cache_directory(create=False) / "contact.txt"
