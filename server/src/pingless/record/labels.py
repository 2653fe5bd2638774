"""The database's label for each value of the schema's enums. A value that is not listed is unknown.

They are written out because each needs a migration, which a new value in the schema does not bring.
"""

from pingless.v1 import record_pb2 as record
from pingless.v1 import session_pb2 as session

KIND: dict[int, str] = {record.KIND_TCP: "tcp", record.KIND_DNS: "dns", record.KIND_QUIC: "quic"}
OUTCOME: dict[int, str] = {
    record.OUTCOME_OK: "ok",
    record.OUTCOME_REFUSED: "refused",
    record.OUTCOME_TIMEOUT: "timeout",
    record.OUTCOME_UNREACHABLE: "unreachable",
    record.OUTCOME_ABORTED: "aborted",
    record.OUTCOME_NXDOMAIN: "nxdomain",
    record.OUTCOME_SERVFAIL: "servfail",
}
TIMING: dict[int, str] = {
    record.TIMING_KERNEL_TCP: "kernel_tcp",
    record.TIMING_KERNEL_RECEIVE: "kernel_receive",
    record.TIMING_EVENT_LOOP: "event_loop",
}
OWNER_KIND: dict[int, str] = {
    record.OWNER_KIND_APP: "app",
    record.OWNER_KIND_BROWSER: "browser",
    record.OWNER_KIND_SYSTEM_RESOLVER: "system_resolver",
}
DOMAIN_SOURCE: dict[int, str] = {
    record.DOMAIN_SOURCE_QUESTION: "question",
    record.DOMAIN_SOURCE_SNI: "sni",
    record.DOMAIN_SOURCE_OWN_DNS: "own_dns",
    record.DOMAIN_SOURCE_SHARED_DNS: "shared_dns",
    record.DOMAIN_SOURCE_UNVERIFIED_SNI: "unverified_sni",
}
RESOLVER_SCOPE: dict[int, str] = {
    record.RESOLVER_SCOPE_LINK: "link",
    record.RESOLVER_SCOPE_PRIVATE: "private",
    record.RESOLVER_SCOPE_PUBLIC: "public",
}
TLS_VERSION: dict[int, str] = {
    record.TLS_VERSION_1_0: "1.0",
    record.TLS_VERSION_1_1: "1.1",
    record.TLS_VERSION_1_2: "1.2",
    record.TLS_VERSION_1_3: "1.3",
}
RESUMED: dict[int, bool] = {record.RESUMPTION_FULL: False, record.RESUMPTION_RESUMED: True}
NETWORK: dict[int, str] = {
    session.NETWORK_TYPE_WIFI: "wifi",
    session.NETWORK_TYPE_CELLULAR: "cellular",
    session.NETWORK_TYPE_ETHERNET: "ethernet",
    session.NETWORK_TYPE_OTHER: "other",
}
RADIO: dict[int, str] = {session.RADIO_2G: "2g", session.RADIO_3G: "3g", session.RADIO_4G: "4g", session.RADIO_5G: "5g"}
PRIVATE_DNS: dict[int, str] = {
    session.PRIVATE_DNS_OFF: "off",
    session.PRIVATE_DNS_OPPORTUNISTIC: "opportunistic",
    session.PRIVATE_DNS_STRICT: "strict",
}
