"""The kinds of fact that a study gets only if its consent text names them, with the words that name each."""

from collections.abc import Iterable

from pingless.v1.record_pb2 import Fact

# Volunteers have accepted these words under each name. To send more, add a name: never widen one.
FACTS = {
    "load": (
        "For each connection, look-up and call: whether your device was busy downloading or uploading just then. "
        "Together, these marks can show roughly how long a download or a call lasted."
    ),
    "transfers": (
        "For a connection that carried a large download or upload: a coarse step for its speed, such as 10 to 25 "
        "megabits a second, and the delay during it. Its size and how long it took are not sent."
    ),
    "stun": (
        "When an app asks a call server for your address (STUN): the same as for a connection. This can show when "
        "you made a call. The address of a person you call is never sent."
    ),
    "encrypted_dns": (
        "For encrypted look-ups (Private DNS): the time and how long each took, and the same for the connection to "
        "their name server. The names that were asked for stay unknown."
    ),
    "http_host": (
        "For apps that are not browsers: the server's name as an unencrypted web request gives it. Nothing else of "
        "the request is read."
    ),
    "attestation": (
        "From a phone: certificates from Google or its maker, which show that Pingless runs on a real phone, its "
        "system's version and whether that system was replaced. Two studies could recognise a phone by them, so the "
        "server does not store them. It keeps the verdict, and for 30 days a code that shows if the same phone joins "
        "again. You can take part whatever the verdict."
    ),
}


def on_the_wire(facts: Iterable[str]) -> "list[Fact.ValueType]":
    return [Fact.Value(f"FACT_{fact.upper()}") for fact in facts]
