"""What the CDK CLI runs: `npx aws-cdk deploy --all -c stage=dev`."""

from pathlib import Path

from morpheus_cdk.main import main

main(Path(__file__).resolve().parent)
