"""The child process in which Graphviz runs. It is started as a script, and imports nothing of the workbench.

A request is a line of JSON. The reply is a line with a status and a length, and then that many bytes.
"""

import json
import sys


def serve() -> None:
    import pygraphviz

    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            graph = pygraphviz.AGraph(string=request["source"])
            graph.graph_attr.update(request["attributes"])
            status, data = b"ok", graph.draw(format=request["format"], prog=request["engine"])
            graph.close()
        except Exception as error:
            status, data = b"error", str(error).encode(errors="replace")
        sys.stdout.buffer.write(b"%s %d\n%s" % (status, len(data), data))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve()
