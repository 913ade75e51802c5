from mlcc.cli import main

main()
