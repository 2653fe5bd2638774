"""A device, written from the comments in schema/ alone. Only `vouch` knows more."""

import copy
import functools
import hashlib
import secrets
import time

import grpc
import psycopg
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pingless.ingest import proofs
from pingless.ingest.keys import StudyKeys
from pingless.ingest.origins import Origin
from pingless.v1 import record_pb2 as record
from pingless.v1 import study_pb2 as pb
from pingless.v1.batch_pb2 import App, Batch, Columns

NOW_S = int(time.time())


def make_batch(count=3, number=1, columns=None, **fields):
    plain = {
        "time_delta_s": ([NOW_S] + [0] * count)[:count],
        "kind": [record.KIND_TCP] * count,
        "outcome": [record.OUTCOME_OK] * count,
        "rtt_us": [1000 * (i + 1) for i in range(count)],
        "app": [1] * count,
    }
    fields.setdefault("apps", [App(name="curl", kind=record.OWNER_KIND_APP)])
    return Batch(number=number, record_count=count, columns=Columns(**plain | (columns or {})), **fields)


def status_of(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as refusal:
        call(*arguments, **options)
    return refusal.value.code()


class Phone:
    """With an `address` it calls as if through a proxy, and must fetch its own proofs with `identify`."""

    def __init__(self, server, code=None, address=None):
        self.stub = server.stub
        self.address = address
        self.challenge = b""
        self._database_url = getattr(server, "database_url", None)
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.public_key = self.key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.id = hashlib.sha256(self.public_key).digest()[:16]
        self.code = code or secrets.token_hex(10).upper()

    def sign(self, purpose, payload):
        signature = self.key.sign(f"pingless.v1.{purpose}\0".encode() + payload, ec.ECDSA(hashes.SHA256()))
        return pb.Signed(public_key=self.public_key, payload=payload, signature=signature)

    def enrol(self, **facts):
        usual = {
            "consent_version": self.stub.GetStudy(pb.GetStudyRequest()).consent_version,
            "platform": "linux",
            "withdrawal_code_hash": hashlib.sha256(self.code.encode()).digest(),
        }
        payload = pb.Enrolment(**usual | facts).SerializeToString()
        self.challenge = self.call("Enrol", pb.EnrolRequest(enrolment=self.sign("enrol", payload))).challenge
        return self

    def call(self, name, request):
        return getattr(self.stub, name)(request, metadata=[("x-forwarded-for", self.address)] if self.address else [])

    def attest(self, issuer, **facts):
        """Answers the last challenge with a chain from one of attestations.py, and returns the grade."""
        return self.answer(issuer.attest(self.bound_challenge(), **facts))

    def bound_challenge(self):
        return hashlib.sha256(b"pingless.v1.attest\0" + self.public_key + self.challenge).digest()

    def answer(self, certificates):
        payload = pb.Attestation(challenge=self.challenge, certificates=certificates).SerializeToString()
        return self.call("Attest", pb.AttestRequest(attestation=self.sign("attest", payload))).grade

    def identify(self):
        """The `isp` and `isp_proofs` of a session at this address."""
        salt, commitment = self._commit()
        answer = self.call("IdentifyNetwork", pb.IdentifyNetworkRequest(commitment=commitment))
        return {"isp": answer.isp, "isp_proofs": [salt + answer.seal]}

    def vouch(self, isp, time_s):
        """The proof that the server would have given at that time, had the phone been on that ISP."""
        salt, commitment = self._commit()
        return salt + proofs.seal(self._keys, commitment, Origin(proofs.claimed(isp), 0), time_s)

    @functools.cached_property
    def _keys(self):
        with psycopg.connect(self._database_url) as connection:
            ((key,),) = connection.execute("SELECT key FROM sealing_key")
        return StudyKeys(key, b"")

    def _commit(self):
        salt = secrets.token_bytes(10)
        return salt, hashlib.sha256(b"pingless.v1.network\0" + self.id + salt).digest()

    def joined_days_ago(self, days, url):
        """Only a member of that age can have records of that age."""
        with psycopg.connect(url) as connection:
            aged = "UPDATE enrolments SET enrolled_at = enrolled_at - make_interval(days => %s) WHERE key_hash = %s"
            assert connection.execute(aged, [days, self.id]).rowcount == 1
        return self

    def upload_request(self, batch, **sending):
        encoded = batch if isinstance(batch, bytes) else batch.SerializeToString()
        return pb.UploadRequest(upload=self.sign("upload", pb.Upload(batch=encoded, **sending).SerializeToString()))

    def upload(self, batch, **sending):
        """Without an address of its own, the phone has been on whichever ISP its sessions name."""
        if self._database_url and not self.address and not isinstance(batch, bytes):
            batch = copy.deepcopy(batch)
            for session in batch.sessions:
                if session.isp.asn and not session.isp_proofs:
                    session.isp_proofs.append(self.vouch(session.isp, [*batch.columns.time_delta_s, NOW_S][0]))
        receipt = self.call("Upload", self.upload_request(batch, **sending))
        self.challenge = receipt.challenge
        return receipt.highest_batch, receipt.stored_records, receipt.rejected_records

    def leave(self):
        self.stub.Leave(pb.LeaveRequest(departure=self.sign("leave", b"")))
