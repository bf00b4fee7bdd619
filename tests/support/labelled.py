"""Three conversations with different users, environments, versions and attributes, and filters that tell them apart."""

import json

from tests.support.otlp import Trace, assistant, spans_request, user

MATCHES = {
    "user:ADA": ["a"],
    "user:*": ["a", "b"],
    "-user:ada": ["b", "c"],
    "env:prod version:1.4.*": ["a"],
    "staging": ["b"],
    "pirate": ["b"],
    "attr.deployment.environment.name:prod": ["a"],
    "attr.app.region:eu": ["b"],
    "attr.app.region:us": ["a"],
    "attr.metadata.plan:pro": ["a"],
    "attr.metadata.org.size:12": ["a"],
    "attr.metadata.org.size:1": [],
    "attr.metadata.org.id:acme": ["b"],
    "attr.metadata.flags:beta": ["a"],
    "attr.metadata.flags:bet": [],
    "attr.app.limits.daily:5": ["b"],
    "attr.app.lanes:2": ["b"],
    "-attr.metadata.plan:*": ["c"],
}


def labelled_requests():
    first = {"plan": "pro", "org": {"size": 12}, "flags": ["new", "beta"]}
    second = {"plan": "free", "org.id": "acme"}
    own = {"app.region": "eu", "app.limits": {"daily": 5}, "app.lanes": [1, 2]}
    return [
        _request(
            "a",
            {"user.id": "ada", "metadata": json.dumps(first)},
            {"gen_ai.usage.cost": 0.25},
            {"deployment.environment.name": "prod", "service.version": "1.4.0", "app.region": "us"},
        ),
        _request(
            "b",
            {"enduser.id": "bob", "metadata": json.dumps(second), **own},
            {"gen_ai.usage.cost": 0.5, "gen_ai.system_instructions": "Talk like a pirate."},
            {"deployment.environment": "staging", "service.version": "2.0", "app.region": "us"},
        ),
        _request("c", {"metadata": "not JSON"}, {}, {}),
    ]


def _request(name, above, on_call, resource):
    trace = Trace(name)
    trace.span("request", at=(0, 11), attributes=above)
    trace.agent(f"agent {name}", "request", conversation=name)
    trace.chat("call", f"agent {name}", given=[user("Hello.")], reply=assistant("Hi."), more=on_call)
    return spans_request(trace.spans, resource=resource)
