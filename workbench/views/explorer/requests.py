"""Hands each request of the browser to the method of the service that answers it."""

from __future__ import annotations

from typing import assert_never

from workbench.views.explorer.service import Service
from workbench.views.protocol.requests import AnyReply, EditRequest, Question


def answer(service: Service, request: Question) -> AnyReply:
    match request["method"]:
        case "story":
            return service.story(request["mode"])
        case "diagram":
            return service.diagram(request["key"])
        case "bodies":
            return service.bodies(request["key"])
        case "feeds":
            return service.feeds()
        case "requirements":
            return service.requirements()
        case "pair":
            return service.pair(request["step"])
        case "code":
            return service.code(request["path"])
        case "picture":
            return service.picture(
                request["mode"],
                request["diagram"],
                request["view"],
                focus=request.get("focus"),
                close=request.get("close"),
                reveal=request.get("reveal"),
            )
        case "inspect":
            return service.inspect(
                request["mode"], request["diagram"], request["item"], request["step"], request.get("iteration", "")
            )
        case "sheet":
            return service.sheet(
                request["source"], request["title"], request["entry"], request["first"], request["enlarged"]
            )
        case "check":
            return service.check()
        case "save":
            return service.save(request["path"], request["insists"])
        case _:
            assert_never(request)


def edit(service: Service, request: EditRequest) -> None:
    match request["method"]:
        case "cut":
            service.cut(request["diagram"], request["node"], request["side"])
        case "fix":
            service.fix(request["name"], request.get("shape"), request.get("value"))
        case "size":
            service.size(request["name"], request["text"])
        case "fit":
            service.fit()
        case "choose":
            service.choose(request.get("passes"), request.get("executor"))
        case "feed":
            service.feed(request["name"], request.get("text", ""), request.get("path", ""), request.get("upload"))
        case "prepare":
            service.prepare(request["name"], request["text"])
        case "undo":
            service.undo()
        case _:
            assert_never(request)
