"""The protocol's rules for messages that come too early, too late or malformed. pygls leaves those unanswered."""

from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.json_rpc import RPCMessage, RPCNotification, RPCRequest


class Lifecycle(LanguageServerProtocol):
    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    def structure_message(self, data: dict[str, Any]) -> Any:
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if not {"id", "method"} <= data.keys():
                raise
            self._refuse(data["id"], types.ErrorCodes.InvalidParams, f"these are no parameters of {data['method']}")
            return None

    def handle_message(self, message: RPCMessage | None) -> None:
        if message is None:
            return
        is_call = isinstance(message, RPCNotification) and message.method != types.EXIT
        is_early = self._workspace is None and getattr(message, "method", None) != types.INITIALIZE
        if not (is_call and (is_early or self._shutdown)):
            super().handle_message(message)
        elif isinstance(message, RPCRequest) and self._shutdown:
            self._refuse(message.id, types.ErrorCodes.InvalidRequest, "the server is shut down")
        elif isinstance(message, RPCRequest):
            self._refuse(message.id, types.ErrorCodes.ServerNotInitialized, "send `initialize` first")

    def _refuse(self, request: int | str, code: types.ErrorCodes, message: str) -> None:
        self._send_response(request, error=types.ResponseError(code.value, message))
