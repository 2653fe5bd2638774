"""Where the host asks for it, `.local` names are asked of the local network before the resolver."""

import socket

import dns.message
import dns.rrset
import pytest
from streams import is_silent

UDP = socket.SOCK_DGRAM
MDNS = "224.0.0.251", 5353


@pytest.fixture
def setting(own_relay, router, topology, ip_version):
    """The relay, an app's socket, its resolver, and a neighbour that listens for multicast DNS."""
    host, scene = own_relay(ip_version)
    neighbour = scene.own(router.socket(socket.AF_INET, UDP))
    neighbour.bind(("", MDNS[1]))
    membership = socket.inet_aton(MDNS[0]) + socket.inet_aton(topology.gateway.ipv4)
    neighbour.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
    return host, *scene.datagram_pair(port=53), neighbour


def ask(app, name):
    query = dns.message.make_query(name, "A", use_edns=0)
    app.send(query.to_wire())
    return query


def answer(server, address, changed_id=0):
    wire, asker = server.recvfrom(512)
    response = dns.message.make_response(dns.message.from_wire(wire))
    response.id ^= changed_id
    response.answer.append(dns.rrset.from_text(response.question[0].name, 10, "IN", "A", address))
    server.sendto(response.to_wire(), asker)


def address_for(app, query):
    response = dns.message.from_wire(app.recv(512))
    assert query.is_response(response)
    return response.answer[0][0].address


def test_neighbour_answers_and_the_resolver_never_hears_the_name(setting):
    host, app, resolver, neighbour = setting
    host.order("multicast-dns")
    descriptors = host.open_descriptors()
    query = ask(app, "Printer.LOCAL")
    # The question is asked a second time, as the first answer is not to it.
    answer(neighbour, "192.168.1.66", changed_id=1)
    answer(neighbour, "192.168.1.9")
    assert address_for(app, query) == "192.168.1.9"
    assert is_silent(resolver, 0.7)
    assert host.open_descriptors() == descriptors


def test_name_that_no_neighbour_has_goes_to_the_resolver(setting):
    host, app, resolver, neighbour = setting
    host.order("multicast-dns")
    query = ask(app, "mail.company.local")
    answer(resolver, "10.0.0.25")
    assert address_for(app, query) == "10.0.0.25"
    assert not is_silent(neighbour, 0)


@pytest.mark.parametrize("ip_version", [4])
def test_other_names_and_other_networks_go_to_the_resolver_alone(setting):
    host, app, resolver, neighbour = setting
    for name in "printer.local", "local.example.com":
        query = ask(app, name)
        answer(resolver, "10.0.0.25")
        assert address_for(app, query) == "10.0.0.25"
        host.order("multicast-dns")
    assert is_silent(neighbour, 0)
