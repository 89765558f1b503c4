"""What runners may reach."""

import re
import ssl
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_interface, ip_network
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from autoscaler.fleet.problems import BadValueError
from autoscaler.fleet.schema.base import Section, written
from autoscaler.fleet.values import Flag, OneOrMany, matching

Block = IPv4Network | IPv6Network

_PORTS = re.compile(r"(\d{1,9})(?:\s*-\s*(\d{1,9}))?(?:\s*/\s*(tcp|udp|sctp))?", re.I | re.A)
_NAT64 = IPv6Network("64:ff9b::/96")
_IPV4_MAPPED = IPv6Network("::ffff:0:0/96")
_PROXY_URL = re.compile(r"https?://([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?/?", re.A)
_NO_PROXY = matching(r"[\w.:/*-]+", "a host or a domain", "List each by itself, as in [.corp].")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----", re.A)
_MAX_CERTIFICATE_BYTES = 16 * 1024  # they are part of every pod


def within(inner: Block, outer: Block) -> bool:
    return inner.prefixlen >= outer.prefixlen and inner.network_address in outer


def with_nat64(*blocks: Block) -> tuple[Block, ...]:
    """Also the IPv6 addresses by which a NAT64 gateway leads to the IPv4 ones."""
    translated = (
        IPv6Network((_NAT64[int(block.network_address)], _NAT64.prefixlen + block.prefixlen))
        for block in blocks
        if block.version == 4
    )
    return *blocks, *translated


METADATA = with_nat64(
    # All that is link-local: most clouds keep credentials there, each at addresses of its own.
    ip_network("169.254.0.0/16"),
    ip_network("fe80::/10"),
    ip_network("168.63.129.16"),  # Azure's wire server, which looks public
    ip_network("100.100.100.200"),  # Alibaba
    ip_network("192.0.0.192"),  # Oracle's older service
    ip_network("fd00:ec2::/64"),  # AWS, with EKS Pod Identity
    ip_network("fd20:ce::254"),  # Google
    ip_network("fd00:c1::a9fe:a9fe"),  # Oracle
    ip_network("fd00:100::100:200"),  # Alibaba
    ip_network("fd00:42::42"),  # Scaleway
    ip_network("fd00:a9fe:a9fe::1"),  # Akamai
)


def is_metadata(block: Block) -> bool:
    return any(within(block, metadata) for metadata in METADATA)


class Ports(NamedTuple):
    first: int
    last: int
    protocol: str = "TCP"


def _block(value: object) -> Block:
    text = str(value).strip()
    try:
        address = ip_interface(text)
    except ValueError:
        fix = "Write one such as 10.20.0.0/16 or 2001:db8::7: no host name, scheme or port."
        raise BadValueError(f"{value!r} is not an IP address or range", fix) from None
    if "%" in text:
        raise BadValueError(f"{value!r} names an interface", "Remove the % and what follows it.")
    if address.ip != address.network.network_address:
        fix = f"Write {address.network} for the range, or {address.ip} for one address."
        raise BadValueError(f"{text} does not start its range", fix)
    if within(address.network, _IPV4_MAPPED):
        raise BadValueError(f"{text} is IPv4 written as IPv6", "Write it as IPv4.")
    return address.network


def _not_metadata(block: Block) -> Block:
    if is_metadata(block):
        fix = "If jobs may have it, list it under 'allow', with 'ports' and 'metadata: true'."
        raise BadValueError(f"{block} is link-local or cloud metadata", fix)
    return block


def _ports(value: object) -> Ports:
    if not (match := _PORTS.fullmatch(str(value).strip())):
        raise BadValueError(f"{value!r} is not a port", "Write 443, 8000-8100 or 123/udp.")
    first, last = int(match[1]), int(match[2] or match[1])
    if not 1 <= first <= last <= 65535:
        raise BadValueError(f"{value} is out of range", "Use 1 to 65535, the lower port first.")
    return Ports(first, last, (match[3] or "tcp").upper())


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Cidr = Annotated[
    Block, PlainValidator(_block), WithJsonSchema({"type": "string", "$comment": "CIDR"})
]
Cidrs = Annotated[tuple[Cidr, ...], OneOrMany]
OrdinaryCidrs = Annotated[tuple[Annotated[Cidr, AfterValidator(_not_metadata)], ...], OneOrMany]
PortList = Annotated[
    tuple[Annotated[Ports, PlainValidator(_ports), PlainSerializer(list)], ...],
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["array", "integer", "string"], "$comment": "list of ports"}),
]


class Destination(Section):
    cidr: Cidr
    """An address or a range. Any cloud metadata within a range stays closed."""
    ports: PortList | None = None
    """Such as `[443, 8000-8100, 123/udp]`; TCP unless it says otherwise. Omitted, all."""
    metadata: Flag = False
    """Confirms that `cidr` is a link-local or metadata address, and that jobs may use it."""

    @model_validator(mode="before")
    @classmethod
    def _not_bare(cls, data: Any) -> Any:
        if isinstance(data, str):
            raise BadValueError("expected a mapping", "Write {cidr: 10.20.0.0/16, ports: [443]}.")
        return data

    @model_validator(mode="after")
    def _opens_only_what_it_says(self) -> Self:
        if self.ports == ():
            raise BadValueError("'ports' is empty", "List some, or leave the key out for all.")
        if not self.metadata and is_metadata(self.cidr):
            fix = "It can hand a job the node's credentials. If you mean it, add 'metadata: true'."
            raise BadValueError(f"{self.cidr} is link-local or cloud metadata", fix)
        if self.metadata and not (is_metadata(self.cidr) and self.cidr.num_addresses == 1):
            fix = "Give that service's one address, or remove 'metadata'."
            raise BadValueError(f"{self.cidr} is not one link-local or metadata address", fix)
        if self.metadata and not self.ports:
            raise BadValueError("'metadata' needs 'ports'", "List the service's, as in [80].")
        return self


def endpoint_of(url: str) -> tuple[str, int]:
    """The host and the port."""
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)


def address_of(host: str) -> Block | None:
    """None for a name."""
    with suppress(ValueError):
        return ip_network(host)
    return None


class Proxy(Section):
    url: str
    """Such as `http://proxy.example.com:3128`, with no login. An IP address is opened to jobs."""
    no_proxy: Annotated[tuple[Annotated[str, AfterValidator(_NO_PROXY)], ...], OneOrMany] = ()
    """Hosts and domains that are reached directly, besides the cluster's own."""

    @field_validator("url")
    @classmethod
    def _plain(cls, url: str) -> str:
        host = ""
        with suppress(ValueError):
            host = endpoint_of(url)[0] if _PROXY_URL.fullmatch(url) else ""
        if not host:  # not quoted, since it may hold a password
            fix = "Write one such as http://proxy.example.com:3128, with no login or path."
            raise BadValueError("it is not a proxy's URL", fix)
        if (address := address_of(host)) and is_metadata(address):
            raise BadValueError(f"{host} is link-local or cloud metadata", "Use another address.")
        return url


class Network(Section):
    internet: Flag = True
    """Whether jobs reach every public address. If not, `allow` must cover GitHub."""
    private: Cidrs = ()
    """Ranges of yours that look public, such as an IPv6 VPC's. They are closed like 10.0.0.0/8."""
    allow: tuple[Destination, ...] = ()
    """Further destinations, private or not."""
    storage: OrdinaryCidrs = ()
    """Private endpoints of object storage and registries, opened on port 443."""
    dns: Cidrs = ()
    """The resolvers that pods use, opened on port 53. Omitted, any private address."""
    api_server: OrdinaryCidrs = ()
    """For the Kubernetes modes, its Service's address and endpoints. Omitted, any private one."""
    api_server_ports: PortList = written([443, 6443])
    """The ports of those."""
    proxy: Proxy | None = None
    """An HTTP proxy through which runners and their jobs reach GitHub and the internet."""
    ca_certificates: str | None = None
    """In PEM, certificate authorities that runners trust besides the usual ones."""

    @field_validator("ca_certificates")
    @classmethod
    def _only_certificates(cls, text: str | None) -> str | None:
        if text is None:
            return None
        found = _CERTIFICATE.findall(text)
        pem = "".join(f"{each}\n" for each in found)
        fix = "Paste whole CERTIFICATE blocks after 'ca_certificates: |', and no key or path."
        if not found or len(found) != text.count("-----BEGIN"):
            raise BadValueError("it is not a list of certificates in PEM", fix)
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
        except ssl.SSLError:
            raise BadValueError("a certificate cannot be read", fix) from None
        if len(pem) > _MAX_CERTIFICATE_BYTES:
            raise BadValueError("it is over 16 KiB", "List only your own, and no public ones.")
        return pem

    @field_validator("api_server_ports")
    @classmethod
    def _some(cls, ports: tuple[Ports, ...]) -> tuple[Ports, ...]:
        if not ports:  # to Kubernetes, no port means every port
            raise BadValueError("no port is listed", "List some, or leave the key out.")
        return ports
