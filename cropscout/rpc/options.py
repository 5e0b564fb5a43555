"""What both ends of a connection agree on."""

from grpc import StatusCode

from cropscout.errors import Code

MAX_MESSAGE_BYTES = 300 * 2**20  # above the largest photo and the largest model
MIN_PING_INTERVAL_MS = 5000
CODE_METADATA = "cropscout-code"

TRANSPORT_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.enable_http_proxy", 0),
    # By default a client waits up to two minutes before it notices that a server is back.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    ("grpc.service_config_disable_resolution", 1),
]

STATUS = {
    Code.PHOTO_EMPTY: StatusCode.INVALID_ARGUMENT,
    Code.PHOTO_UNSUPPORTED: StatusCode.INVALID_ARGUMENT,
    Code.PHOTO_DAMAGED: StatusCode.INVALID_ARGUMENT,
    Code.PHOTO_TOO_LARGE: StatusCode.INVALID_ARGUMENT,
    Code.INVALID_REQUEST: StatusCode.INVALID_ARGUMENT,
    Code.PACK_INVALID: StatusCode.FAILED_PRECONDITION,
    Code.PACK_UNTRAINED: StatusCode.FAILED_PRECONDITION,
    Code.PACK_NOT_FOUND: StatusCode.NOT_FOUND,
    Code.NOT_FOUND: StatusCode.NOT_FOUND,
    Code.STORAGE_FULL: StatusCode.RESOURCE_EXHAUSTED,
    Code.UNAVAILABLE: StatusCode.UNAVAILABLE,
}
