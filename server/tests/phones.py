"""A device, written from the comments in schema/ alone."""

import hashlib
import secrets
import time

import grpc
import psycopg
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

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
    def __init__(self, server, code=None):
        self.stub = server.stub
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
        self.stub.Enrol(pb.EnrolRequest(enrolment=self.sign("enrol", payload)))
        return self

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
        receipt = self.stub.Upload(self.upload_request(batch, **sending))
        return receipt.highest_batch, receipt.stored_records, receipt.rejected_records

    def leave(self):
        self.stub.Leave(pb.LeaveRequest(departure=self.sign("leave", b"")))
