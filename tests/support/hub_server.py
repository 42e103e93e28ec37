"""A loopback server with the part of the Hugging Face Hub's API that its real clients use, and plain files."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

TOKEN = "hf_test"


@dataclass
class Repo:
    private: bool = False
    commits: dict = field(default_factory=dict)

    def commit(self, files):
        sha = hashlib.sha1(repr((id(self), len(self.commits))).encode()).hexdigest()
        self.commits[sha] = self.files("main") | files
        return sha

    def sha(self, revision):
        return next(reversed(self.commits), "0" * 40) if revision in ("main", None) else revision

    def files(self, revision="main"):
        return self.commits.get(self.sha(revision), {})


class Server(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.files, self.ranges = {}, {}, []
        self.refuse_commits = False
        self.cut_next_download_at = None
        self.next_statuses = []  # The errors that the next requests get.
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def publish(self, repo_id, folder):
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        return self.repos.setdefault(repo_id, Repo()).commit(files)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def send_file(self, content, **headers):
        self.server.ranges.append(self.headers.get("Range"))
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.reply(content, **headers)
        start, end = int(asked[1]), min(int(asked[2] or len(content)), len(content) - 1)
        cut, self.server.cut_next_download_at = self.server.cut_next_download_at, None
        headers |= {"Content_Length": end + 1 - start, "Content_Range": f"bytes {start}-{end}/{len(content)}"}
        self.reply(content[start : end + 1][:cut], 206, **headers)

    def handle_request(self):
        url = urlparse(self.path)
        path, body = unquote(url.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if self.server.next_statuses:
            return self.reply({"error": "Try later"}, self.server.next_statuses.pop(0))
        if path.startswith("/files/") and path[7:] in self.server.files:
            return self.send_file(self.server.files[path[7:]])
        if path == "/api/validate-yaml":
            return self.reply({})
        if path == "/api/repos/create":
            if not signed_in:
                return self.reply({"error": "Invalid credentials"}, 401)
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            self.server.repos.setdefault(name, Repo(asked.get("private") or asked.get("visibility") == "private"))
            return self.reply({"url": f"{self.server.url}/{name}"})
        route = re.fullmatch(r"(?:/api/\w+|/datasets)?/([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?", path)
        repo = route and self.server.repos.get(route[1])
        if not repo or (repo.private and not signed_in):
            return self.reply({"error": "Not found"}, 404, X_Error_Code="RepoNotFound")
        self.handle_repo(repo, *route.groups(), body, parse_qs(url.query))

    def handle_repo(self, repo, name, action, revision, path, body, query):
        sha, files = repo.sha(revision), repo.files(revision)
        folders = {file[:end] for file in files for end, character in enumerate(file) if character == "/"}

        def entry(path):
            return {
                "type": "file" if path in files else "directory",
                "path": path,
                "oid": sha,
                "size": len(files.get(path, "")),
            }

        if action == "resolve" and path in files:
            self.send_file(files[path], X_Repo_Commit=sha, ETag=f'"{hashlib.sha1(files[path]).hexdigest()}"')
        elif action in (None, "revision"):
            siblings = [{"rfilename": file, "blobId": hashlib.sha1(files[file]).hexdigest()} for file in files]
            self.reply({"id": name, "sha": sha, "private": repo.private, "siblings": siblings})
        elif action == "tree" and (not path or path in folders):
            inside = [item for item in [*folders, *files] if item.startswith(f"{path}/" if path else "")]
            deep = query.get("recursive", [""])[0].lower() == "true"
            self.reply([entry(item) for item in sorted(inside) if deep or item.rpartition("/")[0] == path])
        elif action == "paths-info":
            self.reply([entry(item) for item in parse_qs(body.decode())["paths"] if item in files or item in folders])
        elif action == "preupload":
            asked = json.loads(body)["files"]
            self.reply({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in asked]})
        elif action == "commit" and self.server.refuse_commits:
            self.reply({"error": "Storage limit reached"}, 403)
        elif action == "commit":
            added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            sha = repo.commit({file["path"]: base64.b64decode(file["content"]) for file in added})
            self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha})
        else:
            self.reply({"error": "Not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)

    do_GET = do_HEAD = do_POST = handle_request
