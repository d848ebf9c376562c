from mcp_gateway.cli.main import main

raise SystemExit(main())
