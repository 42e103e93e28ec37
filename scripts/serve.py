from lightning_vqa.cli import run

if __name__ == "__main__":
    run("serve")
