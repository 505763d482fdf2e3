"""Last.fm's `user.getRecentTracks` and ListenBrainz's `/listens`, on loopback, as their documentation has them."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

KEY = "0123456789abcdef0123456789abcdef"


class Accounts(HTTPServer):
    """`plays[user]` holds (second, artist, track). Each of `faults` answers one request, unless it returns None."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.plays, self.faults, self.requests = {}, [], []
        self.most_per_page = 1000
        self.to_is_inclusive = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, query):
        if self.faults and (fault := self.faults.pop(0)()):
            return fault
        if path == "/":
            return self._lastfm(query)
        _, version, kind, user, leaf = path.split("/")
        assert (version, kind, leaf) == ("1", "user", "listens")
        return self._listenbrainz(unquote(user), query)

    def _before(self, user, second):
        return sorted((play for play in self.plays[user] if play[0] < second), reverse=True)

    def _lastfm(self, query):
        assert (query["method"], query["format"]) == ("user.getrecenttracks", "json")
        if query["api_key"] != KEY:
            return 403, {"error": 10, "message": f"Invalid API key {query['api_key']}"}, {}
        if query["user"] not in self.plays:
            return 404, {"error": 6, "message": "User not found"}, {}
        assert int(query["limit"]) <= 200
        size, page = min(int(query["limit"]), self.most_per_page), int(query["page"])
        plays = self._before(query["user"], int(query["to"]) + self.to_is_inclusive)
        tracks = [
            {"artist": {"mbid": "", "#text": artist}, "name": track, "date": {"uts": str(second)}}
            for second, artist, track in plays[(page - 1) * size : page * size]
        ]
        if len(tracks) != 1:
            tracks.insert(0, {"artist": {"#text": "Still Playing"}, "name": "x", "@attr": {"nowplaying": "true"}})
        counts = {"page": str(page), "totalPages": str(math.ceil(len(plays) / size)), "total": str(len(plays))}
        return 200, {"recenttracks": {"track": tracks if len(tracks) > 1 else tracks[0], "@attr": counts}}, {}

    def _listenbrainz(self, user, query):
        if user not in self.plays:
            return 404, {"code": 404, "error": f"Cannot find user: {user}"}, {}
        plays = self._before(user, int(query["max_ts"]))[: min(int(query["count"]), self.most_per_page)]
        listens = [
            {"listened_at": second, "track_metadata": {"artist_name": artist, "track_name": track}}
            for second, artist, track in plays
        ]
        return 200, {"payload": {"count": len(listens), "listens": listens, "user_id": user}}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append(self.headers)
        status, body, headers = self.server.answer(url.path, dict(parse_qsl(url.query)))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
