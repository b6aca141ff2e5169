import os

import requests

api = os.environ.get("API", "http://127.0.0.1:8000/api/v1")
key = {"Authorization": f"Bearer {os.environ['KEY']}"}  # A server's write key.
persona = requests.get(f"{api}/personas", headers=key).json()["personas"][0]
gesture = {"actor": {"member_id": "42", "name": "Zoe"}, "target": persona["name"], "action": "thank"}
requests.post(f"{api}/gestures", json=gesture | {"reason": "was clear"}, headers=key).raise_for_status()
print(requests.get(f"{api}/personas/{persona['id']}/context.txt", headers=key).text)
