"""Telemetry for trying pages with, and a page's text."""

import base64
import io
import json
import wave
from html.parser import HTMLParser

from PIL import Image

from tests.support.otlp import Trace, assistant, user

ANSWER = """## Refunds

| Item | Price |
|---|--:|
| **Lamp** | £20 |

```python
def total(price, count):
    return price * count
```

See [the policy](https://shop.invalid/policy)."""


def blob(mime_type, content):
    modality = mime_type.partition("/")[0]
    return {"type": "blob", "modality": modality, "mime_type": mime_type, "content": base64.b64encode(content).decode()}


def png(size=(40, 30)):
    Image.new("RGB", size, "tomato").save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def wav():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16_000))
    return file.getvalue()


def one_turn(conversation, parts, answer, at=0):
    trace = Trace(f"{conversation} {at}")
    trace.chat("chat", "helper", (at + 1, at + 2), [user(*parts)], assistant(answer), (10, 5))
    trace.agent("helper", at=(at, at + 3), conversation=conversation)
    return trace.spans


def everywhere(text, conversation, parts=()):
    """A turn with this text in every place that a sender can fill."""
    trace = Trace(conversation)
    about = {
        "gen_ai.request.model": text,
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": text}]),
    }
    reply = assistant({"type": "reasoning", "content": text}, text)
    trace.chat("chat", "agent", (1, 2), [user(text, *parts)], reply, (10, 5), about)
    trace.tool("tool", "agent", (2, 3), {text: text}, text, {"gen_ai.tool.name": text}, error=text)
    trace.tool("Bash", "agent", (3, 4), {"command": text}, text)
    trace.tool("Read", "agent", (4, 5), {"file_path": f"{text}.html"}, text)
    trace.tool("Edit", "agent", (5, 6), {"file_path": text, "old_string": "old", "new_string": text}, "done")
    trace.agent("inner", "agent", (6, 7), more={"gen_ai.agent.name": text}, error=text)
    labels = {"gen_ai.agent.name": text, "user.id": text, "gen_ai.conversation.name": text}
    trace.agent("agent", conversation=conversation, more=labels, error=text)
    return trace.spans


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(page if isinstance(page, str) else page.decode())

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if not self.cdata_elem or self.cdata_elem == "title":
            self._texts.append(data)

    @property
    def text(self):
        return "".join(self._texts)

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.elements if name == tag and attribute in attributes]
