"""From the bytes of a reply to a body in the shape of Flickr's JSON, and what a failure's code means."""

import json
import re
from typing import Any
from xml.etree import ElementTree

from pipeline.store.records import Reply

SEARCH = "flickr.photos.search"

_ENVELOPES = {
    SEARCH: "photos",
    "flickr.photos.getInfo": "photo",
    "flickr.people.getInfo": "person",
    "flickr.people.getPublicGroups": "groups",
    "flickr.contacts.getPublicList": "contacts",
}
# Low codes mean something else for each method: the argument that names the subject, and the codes for its absence.
_GONE = {
    SEARCH: ("user_id", {2, 5}),
    "flickr.photos.getInfo": ("photo_id", {1}),
    "flickr.people.getInfo": ("user_id", {1, 5}),
    "flickr.people.getPublicGroups": ("user_id", {1, 5}),
    "flickr.contacts.getPublicList": ("user_id", {1, 5}),
}
_SAYS_GONE = re.compile(r"not found|no such|unknown|deleted|invalid (user|photo|id)", re.IGNORECASE)
_SAYS_BAD_CALL = re.compile(r"parameter|argument|required", re.IGNORECASE)


class UnreadableReplyError(ValueError):
    """The bytes are no answer to the method that was called. The message quotes none of them."""


def read_body(method: str, content: bytes) -> dict[str, Any]:
    """What `method` returns, or a failure with a whole number as `code`. Else `UnreadableReplyError`."""
    try:
        text = content.decode("utf-8-sig").strip()
        body = from_xml(text) if text.startswith("<") else json.loads(text)
        # JSON can spell half of a surrogate pair, which no UTF-8 file can hold.
        body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        if body.get("stat") == "fail":
            return body | {"code": int(body["code"])}
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError, ElementTree.ParseError):
        body = None
    if body is None:
        raise UnreadableReplyError("the reply is neither Flickr's JSON nor its XML")
    if body.get("stat") != "ok" or not _answers(method, body):
        raise UnreadableReplyError("the reply lacks what the method returns")
    return body


def is_gone(reply: Reply) -> bool:
    """Flickr says that the photo or user asked for does not exist. A private photo gets the same answer."""
    argument, codes = _GONE.get(reply.method, ("", set()))
    message = str(reply.body.get("message"))
    return bool(
        reply.body.get("stat") == "fail"
        and reply.body.get("code") in codes
        and reply.arguments.get(argument)
        and _SAYS_GONE.search(message)
        and not _SAYS_BAD_CALL.search(message)
    )


def is_too_deep(reply: Reply) -> bool:
    """A search was refused because its page lies too far into the results."""
    return reply.method == SEARCH and reply.body.get("stat") == "fail" and reply.body.get("code") == 20


def is_passing(reply: Reply) -> bool:
    """A failure that says that the service is down for now."""
    code = reply.body.get("code")
    return code in {0, 105, 106, 201} or (reply.method == SEARCH and code == 10)


def _answers(method: str, body: dict[str, Any]) -> bool:
    if method not in _ENVELOPES:
        return True
    answer = body.get(_ENVELOPES[method])
    if not isinstance(answer, dict):
        return False
    if method == SEARCH:
        return isinstance(answer.get("photo"), list)
    return not method.endswith(".getInfo") or "id" in answer or "nsid" in answer


def from_xml(text: str) -> dict[str, Any]:
    """Raises ValueError, ParseError or RecursionError if the text is no reply."""
    # Flickr declares no document type, and without one there are no entities to expand.
    if "<!DOCTYPE" in text or (root := ElementTree.fromstring(text)).tag != "rsp":
        raise ValueError
    body = _from_element(root)
    if body.get("stat") == "fail":
        error = root.find("err")
        details = {} if error is None else error.attrib
        return {"stat": "fail", "code": details.get("code"), "message": details.get("msg", "")}
    return body


def _from_element(element: ElementTree.Element) -> dict[str, Any]:
    """Attributes become keys, text `_content`, and the `<tag>`s of `<tags>` a list."""
    shape: dict[str, Any] = dict(element.attrib)
    for child in element:
        if element.tag in (f"{child.tag}s", f"{child.tag}set"):
            shape.setdefault(child.tag, []).append(_from_element(child))
        else:
            shape[child.tag] = _from_element(child)
    if not len(element) and ((element.text or "").strip() or not shape):
        shape["_content"] = element.text or ""
    return shape
