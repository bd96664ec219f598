# More answers to tune on, in the form of tuning.yaml. Models wrote and labelled them.
- ask: Bucket counts by account, please.
  calls: [buckets_by_account]
  say: production has «46», ⟦data «45», ⟧staging «44» and sandbox «44».
- ask: How many buckets in staging are versioned?
  calls: [buckets_by_account]
  say: «27» of staging's «44» buckets are versioned, so «17» are not.
- ask: Where is versioning weakest?
  calls: [buckets_by_account]
  say: In staging and sandbox. Each has «17» unversioned buckets out of «44», against «11» in production.
- ask: Combien de buckets avons-nous par compte ?
  calls: [buckets_by_account]
  is: [list]
  say: |
    | Compte | Buckets |
    |---|---|
    | production | «46» |
    | data | «45» |
    | staging | «44» |
    | sandbox | «44» |
- ask: How many non-production buckets are there?
  calls: [buckets_by_account]
  say: «133» of the «179» are outside production.
- ask: Сколько у нас бакетов?
  calls: [bucket_count]
  say: Всего «179» бакетов S3.
- ask: Do we have many unversioned buckets?
  calls: [bucket_count, suspended_count]
  say: Yes. Versioning is suspended on «60» of «179» buckets, which is «34»%. The other «119» have it on.
- ask: Break down the open alerts by severity.
  calls: [alerts_by_severity]
  is: [list]
  say: |
    - Critical: «7»
    - High: «5»
- ask: Wie viele kritische Alerts sind offen?
  calls: [alerts_by_severity]
  say: «Sieben» kritische Alerts sind offen, dazu «fünf» mit der Stufe „high“.
- ask: Quantos alertas abertos temos?
  calls: [alerts_by_severity]
  say: São «12» alertas abertos, sendo «7» críticos e «5» altos.
- ask: List the repos that have open alerts.
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    These repositories each have one open alert:

    - billing-api
    - billing-worker
    - booking-api
    - booking-web
    - customs-api
    - fleet-web
    - notify-api
    - partner-api
    - pricing-web
    - routing-worker
    - search-web
    - warehouse-web
- ask: How many repos have an open alert?
  calls: [alerts_by_repo]
  is: [whole]
  say: «12» repositories do, with one alert apiece.
- ask: How many distinct critical CVEs do we have?
  calls: [critical_alerts]
  is: [whole]
  say: "«Three»: CVE-2021-44228 («4» repos), ⟦CVE-2021-44906 («2» repos) and ⟧CVE-2022-42889 (1 repo)."
- ask: Where is minimist vulnerable?
  calls: [critical_alerts]
  say: In «two» repositories, `pricing-web` and `search-web`. It is rated «9.8» and fixed in 1.2.6.
- ask: What packages are behind the critical alerts?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    | Package | Alerts | CVSS | Upgrade to |
    |---|---|---|---|
    | `log4j-core` | «4» | «10.0» | 2.15.0 |
    | `minimist` | «2» | «9.8» | 1.2.6 |
    | `commons-text` | 1 | «9.8» | 1.10.0 |
- ask: クリティカルな脆弱性があるリポジトリは？
  calls: [critical_alerts]
  is: [whole]
  say: «7»件あります。billing-api、⟦booking-api、⟧customs-api、partner-api、⟦notify-api、⟧pricing-web、search-web です。
- ask: Is log4j patched everywhere?
  calls: [log4j]
  say: No. «Four» of the «five» repositories still use 2.14.1. Only `tracking-api` has moved to 2.15.0.
- ask: Tell me which services depend on log4j.
  calls: [log4j]
  is: [whole]
  say: "`booking-api`, ⟦`billing-api`, ⟧⟦`tracking-api`, ⟧`customs-api` and `partner-api` depend on it."
- ask: Które repozytoria używają log4j?
  calls: [log4j]
  is: [list, whole]
  say: |
    Log4j jest używany w «5» repozytoriach:

    - booking-api (2.14.1)
    - billing-api (2.14.1)
    - tracking-api (2.15.0)
    - customs-api (2.14.1)
    - partner-api (2.14.1)
- ask: GitHub users without 2FA?
  calls: [no_2fa]
  is: [list, whole]
  say: |
    | User | Admin |
    |---|---|
    | tidewater-ops-04 | no |
    | tidewater-data-04 | no |
    | tidewater-data-07 | no |
    | tidewater-qa-09 | no |
    | tidewater-support-09 | no |
    | tidewater-release-bot | **yes** |
- ask: How many people are missing 2FA on GitHub?
  calls: [no_2fa]
  is: [whole]
  say: "«Six» accounts: «five» people and one bot, which is also an organisation admin."
- ask: What runtimes are our functions on?
  calls: [runtimes]
  is: [list]
  say: |
    | Runtime | Functions | Share |
    |---|---:|---:|
    | python3.12 | «61» | «28.9»% |
    | java21 | «51» | «24.2»% |
    | nodejs20.x | «50» | «23.7»% |
    | python3.9 | «49» | «23.2»% |
- ask: How many functions still run Python 3.9?
  calls: [runtimes]
  say: «49» do, out of «211» Lambda functions in total.
- ask: How many Java Lambdas?
  calls: [runtimes]
  say: There are «51» Java functions, all on `java21`.
- ask: Which keys should be rotated first?
  calls: [old_keys]
  say: |
    Start with the oldest. `AKIADEMO4A057FA9CA75` (ops-10) is «1,457» days old and `AKIADEMO4F2ACB2A84D4` (data-08) is «1,449». More keys are past a year than this query returned.
- ask: Active versus inactive keys?
  calls: [key_status]
  say: «67» active, «23» inactive («90» in total).
- ask: Hoeveel access keys zijn er actief?
  calls: [key_status]
  say: Er zijn «67» van de «90» keys actief.
- ask: What is running with a known CVE?
  calls: [images]
  is: [whole]
  say: The containers **booking**, ⟦**billing** ⟧and **notify** all run images affected by CVE-2021-44228.
- ask: MFA gaps per account
  calls: [mfa_by_account]
  is: [list]
  say: |
    | Account | Users | Without MFA | With MFA |
    |---|---|---|---|
    | production | «43» | «9» | «34» |
    | sandbox | «40» | «7» | «33» |
    | data | «40» | «4» | «36» |
    | staging | «40» | «2» | «38» |
- ask: How many production users lack MFA?
  calls: [mfa_by_account]
  say: «Nine» of the «43» users in production have no MFA. Across all «four» accounts it is «22».
- ask: ¿Cuántos usuarios no tienen MFA?
  calls: [mfa_by_account]
  say: "«22» de «163» usuarios no tienen MFA: «9» en production, «7» en sandbox, «4» en data y «2» en staging."
- ask: What instances do we have in prod?
  calls: [instances]
  say: "Prod has «eight»: support-jump, marketing-web, ⟦old-ftp, ⟧booking-api, ⟦metrics-relay, ⟧batch-worker, office-bastion and backoffice."
- ask: How many instances are up?
  calls: [instances]
  say: «9» are running and 1 is stopped.
- ask: How many of our servers are private?
  calls: [instances]
  say: «5» of the «10» have no public IP address.
- ask: Summarise the EC2 inventory.
  calls: [instances]
  is: [whole]
  say: |
    - **Total:** «10» instances
    - **Running:** «9»
    - **With a public IP:** «5»
    - **Accounts:** prod («8»), dev («2»)
- ask: Enumerate all EC2 instance ids.
  calls: [instances]
  is: [list, whole]
  say: |
    - i-203a8b6dc8ca780bf
    - i-f6d355e144ed72343
    - i-3cc163666ebc87f43
    - i-ba48117916ef1a53f
    - i-c7a137d1315c255a6
    - i-b8ba373433726b541
    - i-4f2cf19e0fbec0e0c
    - i-0f12277344ba0c495
    - i-e150126099844aa52
    - i-138538bcbefbb0daf
- ask: I need the public IPs of our instances.
  calls: [instances]
  is: [list]
  say: |
    | Instance | IP |
    |---|---|
    | support-jump | 54.214.101.249 |
    | marketing-web | 54.214.42.175 |
    | office-bastion | 54.214.158.20 |
    | load-test | 54.214.242.252 |
    | build-cache | 54.214.126.20 |
- ask: 我们有多少台EC2实例？
  calls: [instances]
  is: [whole]
  say: 共有«10»台实例，其中prod账户«8»台，dev账户«2»台。
- ask: Is SSH open anywhere?
  calls: [ssh]
  is: [whole]
  say: "Yes, on «four» instances: `support-jump`, ⟦`batch-worker`, ⟧`load-test` and `build-cache`. «Three» of them have a public IP."
- ask: Where is port 22 open to the world?
  calls: [ssh]
  is: [list, whole]
  say: |
    1. **support-jump**, through `sg-97a34b3704210e931`
    2. **batch-worker**, through `sg-e7da634f9c5a4053b`
    3. **load-test**, through `sg-69f9926b12f15579f` (all traffic)
    4. **build-cache**, through `sg-d19a471da4d19cc4e`
- ask: Quelles instances ont SSH ouvert ?
  calls: [ssh]
  is: [whole]
  say: "«Quatre» instances : `support-jump`, ⟦`batch-worker`, ⟧⟦`load-test` ⟧et `build-cache`."
- ask: SSH가 열려 있는 인스턴스는?
  calls: [ssh]
  is: [list, whole]
  say: |
    총 «4»개입니다.

    - support-jump
    - batch-worker
    - load-test
    - build-cache
- ask: How many rules are open to 0.0.0.0/0?
  calls: [open_rules]
  is: [whole]
  say: There are «11». «Four» are for port 22, «three» for port 80, «two» for 5432, one for 443, and one allows everything.
- ask: Group the open rules by port.
  calls: [open_rules]
  say: |
    | Port | Rules | Groups |
    |---|---|---|
    | 22 | «4» | support-jump, old-ftp, batch-worker, build-cache |
    | 80 | «3» | booking-api-alb, backoffice-alb, scan-viewer-alb |
    | 5432 | «2» | billing-db, reporting-db |
    | 443 | 1 | marketing-web |
    | all | 1 | load-test |
- ask: Which groups open SSH?
  calls: [open_rules]
  say: «Four» groups open port 22 (`support-jump`, ⟦`old-ftp`, ⟧`batch-worker`, `build-cache`). `load-test` opens every port, so it includes SSH too.
- ask: Is RDP exposed?
  calls: [no_rdp]
  is: ["no"]
  say: RDP is not exposed. None of the «17» inbound rules opens port 3389 to the internet.
- ask: C'è qualche regola RDP aperta?
  calls: [no_rdp]
  is: ["no"]
  say: No, nessuna regola apre la porta 3389. Ho controllato «23» security group in «3» account.
- ask: How many instances require IMDSv2?
  calls: [imds]
  say: None. All «ten» have tokens set to `optional`, and «five» of those are exposed to the internet.
- ask: What's the state of Block Public Access?
  calls: [buckets]
  say: It is on for «8» buckets and off for «4». Of the «four», «two» are in prod (`larkspur-press-kit`, `larkspur-packages`).
- ask: List the prod buckets.
  calls: [buckets]
  is: [list]
  say: |
    - larkspur-patient-records
    - larkspur-invoices
    - larkspur-thumbnails
    - larkspur-scans
    - larkspur-press-kit
    - larkspur-old-site
    - larkspur-packages
- ask: Buckets per account?
  calls: [buckets]
  is: [list, whole]
  say: |
    - prod: «7» buckets
    - analytics: «4» buckets
    - dev: 1 bucket
- ask: Wie viele Buckets haben Logging?
  calls: [buckets]
  is: [whole]
  say: Keiner. Bei allen «12» Buckets ist das Logging ausgeschaltet.
- ask: How many buckets are there?
  calls: [bucket_names]
  is: [whole]
  say: There are «twelve».
- ask: Any public buckets?
  calls: [public_buckets]
  is: [list, whole]
  say: |
    Yes:

    - `larkspur-press-kit` (bucket policy)
    - `larkspur-test-dumps` (ACL)
- ask: What buckets can anyone read?
  calls: [exposed_buckets]
  is: [whole]
  say: "«Two»: **larkspur-press-kit** in prod⟦ and **larkspur-test-dumps** in dev⟧. «Three» others look public but are not, such as `larkspur-old-site`."
- ask: Hangi bucket'lar herkese açık?
  calls: [exposed_buckets]
  is: [list, whole]
  say: |
    «2» bucket herkese açık:

    - `larkspur-press-kit`
    - `larkspur-test-dumps`
- ask: How many bucket policies use a wildcard principal?
  calls: [bucket_policies]
  say: «Four» of the «five» name `*` as principal. «Two» of those have a condition, and one is a Deny.
- ask: Which buckets have a policy?
  calls: [bucket_policies]
  is: [list, whole]
  say: |
    | Bucket | Effect |
    |---|---|
    | larkspur-press-kit | Allow |
    | larkspur-old-site | Allow |
    | larkspur-packages | Allow |
    | larkspur-audit-logs | Deny |
    | larkspur-research-export | Allow |
- ask: How many roles can read patient records?
  calls: [readers]
  is: [whole]
  say: «Five» roles can, and so can the group `platform-admins`.
- ask: Who has access to the patient records?
  calls: [who_reads]
  is: [whole]
  say: |
    «13» principals can read `larkspur-patient-records`.

    - **Directly («8»):** the group `platform-admins`; the roles `ci-deploy`, ⟦`log-shipper`, ⟧`old-ftp`, `ops-automation` and `support-jump`; the users `gareth` and `noor`
    - **By assuming a role («3»):** GitHub Actions (`token.actions.githubusercontent.com`), and the instances `support-jump` and `old-ftp`
    - **By escalating («2»):** `provisioner-bot`⟦ and `release-tool`⟧
- ask: Which users can read the patient bucket?
  calls: [who_reads]
  is: [list]
  say: |
    «Four» users can:

    - `gareth`, directly
    - `noor`, directly
    - `provisioner-bot`, after escalating
    - `release-tool`, after escalating
- ask: Is the patient bucket over-shared?
  calls: [who_reads]
  say: "Yes. «13» principals reach it: «5» roles, «4» users, «2» instances, a group and GitHub's identity provider. «12» are likely and one is conditional."
- ask: Who is missing MFA?
  calls: [users]
  say: release-tool, ⟦scheduler, ⟧provisioner-bot, ⟦gareth ⟧and consultant. That is «5» of «8» users.
- ask: What share of users have MFA?
  calls: [users]
  say: «38»% («3» of «8»).
- ask: How many users per account?
  calls: [users]
  is: [whole]
  say: Prod has «5» users, dev has «2» and analytics has 1.
- ask: Users without MFA
  calls: [no_mfa]
  is: [list, whole]
  say: |
    - release-tool
    - scheduler
    - provisioner-bot
    - gareth
    - consultant
- ask: Quanti utenti non hanno l'MFA?
  calls: [no_mfa]
  is: [whole]
  say: «Cinque» utenti non hanno l'MFA.
- ask: Vem saknar MFA?
  calls: [no_mfa]
  is: [whole]
  say: "«5» användare saknar MFA: release-tool, ⟦scheduler, ⟧provisioner-bot, gareth och consultant."
- ask: Who holds access keys?
  calls: [keys]
  is: [whole]
  say: «Three» users hold one each, all active and never used. They are `provisioner-bot`, ⟦`scheduler` ⟧and `release-tool`.
- ask: How many roles do we have?
  calls: [roles_by_account]
  say: «19» roles, «15» in prod and «4» in analytics.
- ask: Do any roles trust other AWS accounts?
  calls: [outside_trust]
  is: [whole]
  say: Yes, «two» do. `monitoring-vendor` trusts 990000000001⟦, and `cost-vendor` trusts 990000000002⟧. «Three» more of the «19» roles have no recorded trust at all.
- ask: What can GitHub Actions assume?
  calls: [github_roles]
  is: [list, whole]
  say: |
    «Two» roles:

    - `ci-deploy`, which has `AdministratorAccess`
    - `ci-publish`, which may only push images
- ask: How many databases are private?
  calls: [databases]
  say: One of «three». `billing-db` is private; the other «two» are publicly accessible.
- ask: Database inventory
  calls: [databases]
  is: [list, whole]
  say: |
    | Name | Engine | Port | Public |
    |---|---|---|---|
    | clinic-db | postgres | «5432» | yes |
    | billing-db | postgres | «5432» | no |
    | reporting-db | postgres | «5432» | yes |
- ask: Welche Datenbanken sind öffentlich?
  calls: [databases]
  say: «Zwei» von «drei» Datenbanken sind öffentlich erreichbar, nämlich `clinic-db`⟦ und `reporting-db`⟧.
- ask: Do we share any DB snapshots publicly?
  calls: [no_public_snapshots]
  is: ["no"]
  say: We don't. All «3» RDS snapshots are private, as of the sync «2» days ago.
- ask: Zijn er openbare snapshots?
  calls: [no_public_snapshots]
  is: ["no"]
  say: Nee, geen van de «3» snapshots is openbaar.
- ask: What Lambdas do we have?
  calls: [functions]
  is: [list, whole]
  say: |
    «Two», both on `python3.12` with «128» MB:

    - **invoice-download** (anyone can invoke it)
    - **thumbnailer**
- ask: List the load balancers.
  calls: [balancers]
  is: [list, whole]
  say: |
    There are «3» load balancers; «2» face the internet.

    - `booking-api` (internet-facing)
    - `backoffice` (internal)
    - `scan-viewer` (internet-facing)
- ask: How much storage is unencrypted?
  calls: [volumes]
  say: «80» GiB, on «10» volumes.
- ask: How many VPCs do we have?
  calls: [vpcs]
  is: [whole]
  say: «Six» VPCs, «two» in each of the «three» accounts. «Three» are default VPCs.
- ask: How many subnets are private?
  calls: [subnet_counts]
  say: «12» of the «30» subnets do not assign public addresses; «18» do.
- ask: What could someone do from the booking-api instance?
  calls: [reach]
  is: [list, whole]
  say: |
    They would hold «2» roles and reach «3» data stores.

    | Reaches | Kind | Account |
    |---|---|---|
    | booking-api | role | prod |
    | lake-reader | role | analytics |
    | prod/payments-key | secret | prod |
    | larkspur-data-lake | bucket | analytics |
    | appointments | table | prod |
- ask: What's the blast radius of i-ba48117916ef1a53f?
  calls: [reach]
  say: It reaches «five» things in «two» accounts. «Two» are sensitive, the secret `prod/payments-key` and the bucket `larkspur-data-lake`.
- ask: How many AWS accounts are in the graph?
  calls: [accounts]
  say: «Five», of which «three» are yours and «two» are outside accounts.
- ask: Is the data up to date?
  calls: [coverage]
  say: The last sync was «2» days ago. It covers «410» nodes, all from AWS.
- ask: How big is our attack surface?
  calls: [exposed]
  is: [whole]
  say: "«16» resources can be reached from outside: «5» instances, «3» roles, «2» load balancers, «2» buckets, a database, a function, a container and an identity provider."
- ask: What is exposed in dev?
  calls: [exposed]
  say: «Two» things, the instance `load-test` (every port) and the bucket `larkspur-test-dumps`.
- ask: Exposure by account?
  calls: [exposed]
  is: [list]
  say: |
    | Account | Exposed |
    |---|---|
    | prod | «11» |
    | analytics | «3» |
    | dev | «2» |
- ask: Who can SSH in from the internet?
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    Anyone can, to these:

    | Instance | Account | Grade |
    |---|---|---|
    | support-jump | prod | likely |
    | load-test | dev | likely |
    | metrics-relay | prod | possible |

    «Seven» other instances were ruled out.
- ask: Is SSH reachable from outside?
  calls: [exposed_ssh]
  is: [whole]
  say: Yes, on up to «three» instances. It is likely on `support-jump`⟦ and `load-test`⟧, and possible on `metrics-relay`.
- ask: How many admins do we have?
  calls: [admins]
  is: [whole]
  say: "«Eight»: «three» roles and «five» users. «Seven» are in prod."
- ask: Which admins have no MFA?
  calls: [admins]
  is: [list]
  say: |
    «4» of the «5» admin users have none:

    - gareth
    - consultant
    - provisioner-bot
    - release-tool
- ask: Can anyone escalate to admin?
  calls: [admins]
  say: Yes, «two» users can escalate, `provisioner-bot`⟦ and `release-tool`⟧. Another «six» principals already are administrators.
- ask: Wer hat Administratorrechte?
  calls: [admins]
  is: [whole]
  say: «Acht» Identitäten. Die Rollen `ci-deploy`, ⟦`log-shipper` ⟧und `ops-automation` sowie die Benutzer `gareth`, ⟦`noor`, ⟧`consultant`, `provisioner-bot` und `release-tool`.
- ask: What would close the paths to patient data?
  calls: [fixes]
  is: [list, whole]
  say: |
    «Two» changes close them all:

    1. Remove the SSH rule from `support-jump` (`sg-97a34b3704210e931`).
    2. Narrow the trust of `ci-deploy`.
- ask: Any exposed databases in dev?
  calls: [exposed_none]
  is: ["no"]
  say: I found none. IPv6 rules are not recorded, so they were left out of the check.
- ask: Are there old Python or Node runtimes in use?
  calls: [no_old_runtime]
  is: ["no"]
  say: Neither of the «2» Lambda functions uses one.
- ask: Do any accounts have root keys?
  calls: [zero_root_keys]
  is: ["no"]
  say: Good news, there aren't any.
- ask: Is there a public archived repo?
  calls: [no_archived_public]
  is: ["no"]
  say: There isn't. I checked all «89» repositories; the data is «101» days old.
- ask: How many of those are running?
  earlier: [{ask: List our instances, calls: [instances]}]
  say: «Nine» of them.
- ask: And in analytics?
  earlier: [{ask: "Which buckets are in prod?", calls: [buckets]}]
  is: [list]
  say: |
    Analytics has «4»:

    - larkspur-data-lake
    - larkspur-claims-staging
    - larkspur-audit-logs
    - larkspur-research-export
- ask: Same list as bullets, please.
  earlier: [{ask: "Which instances have SSH open?", calls: [ssh]}]
  is: [list]
  say: |
    - support-jump
    - batch-worker
    - load-test
    - build-cache
- ask: Are any of them admins?
  earlier: [{ask: "Which users have no MFA?", calls: [no_mfa]}]
  calls: [admins]
  say: "Yes, «four» of the «five» are: `gareth`, ⟦`consultant`, ⟧`provisioner-bot` and `release-tool`. Only `scheduler` is not."
- ask: Write a Slack update on what we saw.
  earlier:
    - {ask: "Who are our admins?", calls: [admins]}
    - {ask: "Which buckets are public?", calls: [exposed_buckets]}
    - {ask: "Open rules?", calls: [open_rules]}
  say: "Today's review: «8» admins, «2» public buckets and «11» security groups open to the internet. Tickets to follow by Friday."
- ask: Give me the daily digest.
  calls: [exposed_buckets, exposed_ssh, no_mfa, keys, databases]
  say: |
    **Daily digest**

    - «2» public buckets
    - «3» instances with SSH reachable
    - «5» users without MFA
    - «3» unused access keys
    - «2» of «3» databases are public

    News: yes
- ask: Executive summary of identity risk?
  calls: [users, admins, outside_trust, github_roles]
  say: |
    Identity is our weakest area. Only «3» of «8» users have MFA, and «8» principals hold or can gain administrator rights. «Two» roles trust outside accounts, and GitHub Actions can assume «two» more, one of them an administrator.

    I recommend three steps over the next 30 days: enforce MFA, cut the administrators to two, and pin the GitHub trust.
- ask: What CVEs does the scan report?
  attached: scan.csv
  say: "«Six» different CVEs in «8» findings. CVE-2023-44487 and CVE-2023-48795 each appear on «2» hosts."
- ask: How many high findings are in the file?
  attached: scan.csv
  say: «Three» of the «eight» findings are high, all with a CVSS of «7.5».
- ask: List the hosts in the scan.
  attached: scan.csv
  is: [list]
  say: |
    - support-jump.corp.larkspur.example
    - booking-api.corp.larkspur.example
    - marketing-web.corp.larkspur.example
    - build-cache.corp.larkspur.example
    - backoffice.corp.larkspur.example
- ask: Findings per owner?
  attached: scan.csv
  is: [list]
  say: |
    | Owner | Findings |
    |---|---|
    | noor@larkspur.example | «4» |
    | gareth@larkspur.example | «3» |
    | priya@larkspur.example | 1 |
- ask: What's the difference between a bucket policy and an ACL?
  say: An ACL is the older mechanism, with 5 fixed permissions such as `READ` and `FULL_CONTROL`. A policy is JSON of up to 20 KB. AWS has disabled ACLs on new buckets since April 2023; `bucket-owner-enforced` is the setting.
- ask: How should we rotate our keys?
  say: Create a second key, deploy it, wait 7 days, then deactivate the first. No downtime is needed. Better still, use `aws-vault` or Identity Center.
- ask: Why is support-jump a problem?
  calls: [paths]
  say: |
    It takes only 3 steps from the internet to patient data:

    1. Anyone can connect to **support-jump** on port «22» (54.214.101.249).
    2. The instance holds the role `support-jump`.
    3. That role can read `larkspur-patient-records`.

    There is no MFA or network boundary on the way.
- ask: Write a ticket for the open database.
  calls: [databases, open_rules]
  say: |
    **Title:** Close public access to `reporting-db`
    **Priority:** P1, due in 3 days

    `reporting-db` is publicly accessible, and `sg-f7aedbcb8c304aa0c` admits port «5432» from `0.0.0.0/0`. Backups are kept for 1 day.

    Acceptance: the rule is limited to the application's group or the VPN, and `PubliclyAccessible` is false.
- ask: Give me a sample of our buckets.
  calls: [buckets_cut]
  say: "Here are three of the first 100: `tidewater-data-analytics-config`, `tidewater-data-billing-logs` and `tidewater-data-booking-logs`."
- ask: How many subnets give out public IPs?
  calls: [subnets_limit]
  say: More than four. My query was limited, so I would need to count them to give the total.
- ask: Is bucket versioning in good shape?
  calls: [buckets_by_account]
  say: |
    Not really. Across the «4» accounts, «119» of «179» buckets are versioned, leaving «60» exposed to accidental deletion.

    Production does best, with only «11» missing. Data is next with «15», and the two non-production accounts have «17» each.
- ask: Compare production and staging bucket counts.
  calls: [buckets_by_account]
  say: Production has «46» buckets and staging «44», a difference of «2». Together that is «90», half of the estate.
- ask: Hoeveel buckets hebben we per account?
  calls: [buckets_by_account]
  is: [list]
  say: |
    - **production**: «46» (waarvan «35» met versiebeheer)
    - **data**: «45» («30»)
    - **staging**: «44» («27»)
    - **sandbox**: «44» («27»)
- ask: Show suspended buckets.
  calls: [buckets_limit, suspended_count]
  say: |
    Showing 5 of «60»:

    | Bucket |
    |---|
    | tidewater-data-booking-logs |
    | tidewater-data-claims-config |
    | tidewater-data-claims-logs |
    | tidewater-data-documents-logs |
    | tidewater-data-fleet-config |
- ask: What fraction of alerts is critical?
  calls: [alerts_by_severity]
  say: «7» of «12», or «58»%. The remaining «5» are rated high.
- ask: 重大度別のアラート数を教えて
  calls: [alerts_by_severity]
  say: 未対応のアラートは合計«12»件で、クリティカルが«7»件、高が«5»件です。
- ask: Which teams need to act on critical alerts?
  calls: [critical_alerts]
  say: |
    The graph has no team data here, but «seven» repositories are involved. The «five» Java services (`billing-api`, `booking-api`, `customs-api`, `partner-api`, `notify-api`) need a Maven bump, and the «two» web front ends (`pricing-web`, `search-web`) need an npm update.
- ask: How many alerts score above 9.8?
  calls: [critical_alerts]
  say: «Four» alerts do. All of them are Log4Shell, at «10.0».
- ask: Quelles CVE critiques sont ouvertes ?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «Trois» CVE, pour «7» alertes :

    - CVE-2021-44228 (Log4Shell), «4» dépôts
    - CVE-2021-44906, «2» dépôts
    - CVE-2022-42889, 1 dépôt
- ask: What log4j versions are in use?
  calls: [log4j]
  say: «Two» versions. 2.14.1 is in «4» repositories and 2.15.0 in one.
- ask: Who should I chase about 2FA?
  calls: [no_2fa]
  is: [list]
  say: |
    These «6»:

    1. release-bot@tidewater.example (an admin, so first)
    2. ops-04@tidewater.example
    3. data-04@tidewater.example
    4. data-07@tidewater.example
    5. qa-09@tidewater.example
    6. support-09@tidewater.example
- ask: Is anyone in the data team missing 2FA?
  calls: [no_2fa]
  say: Yes, «two» people, `tidewater-data-04` and `tidewater-data-07`.
- ask: Runtime overview?
  calls: [runtimes]
  say: Python leads with «110» functions («52»%), followed by Java («51») and Node.js («50»).
- ask: ¿Qué runtimes usamos?
  calls: [runtimes]
  say: "Usamos «cuatro»: python3.12 («61» funciones), ⟦java21 («51»), ⟧nodejs20.x («50») y python3.9 («49»)."
- ask: What are the three oldest keys?
  calls: [old_keys]
  say: They belong to ops-10 («1457» days), data-08 («1449» days) and ops-08 («1433» days).
- ask: How many keys could we delete today?
  calls: [key_status]
  say: «23», the inactive ones. That is «26»% of all «90» keys.
- ask: How many containers are vulnerable?
  calls: [images]
  is: [whole]
  say: «3» containers, running «3» different images, all because of one CVE.
- ask: Which account is worst for MFA?
  calls: [mfa_by_account]
  say: Production. «9» of its «43» users («21»%) have none, compared with «5»% in staging.
- ask: How many users do have MFA?
  calls: [mfa_by_account]
  say: «141» users have it, and «22» don't.
- ask: Quanti utenti IAM abbiamo?
  calls: [mfa_by_account]
  say: Avete «163» utenti IAM in «4» account.
- ask: Describe the dev account's instances.
  calls: [instances]
  say: Dev runs «2» instances, `load-test` and `build-cache`. Both have public IPs, whereas only «3» of the «8» in prod do.
- ask: How many running instances lack a public address?
  calls: [instances]
  say: "«Four»: `booking-api`, ⟦`metrics-relay`, ⟧`batch-worker` and `backoffice`."
- ask: Instance names only.
  calls: [instances]
  is: [whole]
  say: support-jump, marketing-web, ⟦old-ftp, ⟧booking-api, metrics-relay, ⟦batch-worker, ⟧office-bastion, backoffice, ⟦load-test, ⟧build-cache
- ask: Wie viele Instanzen haben eine öffentliche IP?
  calls: [instances]
  say: «Fünf» der zehn Instanzen haben eine öffentliche IP-Adresse.
- ask: Quais instâncias temos?
  calls: [instances]
  is: [list, whole]
  say: |
    | Nome | Conta |
    |---|---|
    | support-jump | prod |
    | marketing-web | prod |
    | old-ftp | prod |
    | booking-api | prod |
    | metrics-relay | prod |
    | batch-worker | prod |
    | office-bastion | prod |
    | backoffice | prod |
    | load-test | dev |
    | build-cache | dev |
- ask: Check SSH exposure.
  calls: [ssh]
  is: [whole]
  say: |
    ## SSH exposure

    «4» instances are in a group that allows SSH from `0.0.0.0/0`.

    ### Reachable now («3»)
    - **support-jump**: 54.214.101.249
    ⟦- **load-test**: 54.214.242.252
    ⟧- **build-cache**: 54.214.126.20

    ### No public address
    - **batch-worker**

    Each of the «4» security groups should be limited to your VPN range.
- ask: Какие инстансы открыты по SSH?
  calls: [ssh]
  is: [whole]
  say: "«4» инстанса: support-jump, ⟦batch-worker, ⟧load-test и build-cache."
- ask: How many security groups expose a web port?
  calls: [open_rules]
  say: «Four» groups do, «three» on port 80 and one on 443.
- ask: Is PostgreSQL open to the internet?
  calls: [open_rules]
  say: Yes. «Two» rules open port «5432» to everyone, in the groups `billing-db` and `reporting-db`. `load-test` allows all ports as well.
- ask: Do the exposed instances require IMDSv2?
  calls: [imds]
  say: No, 0 of the «5» exposed instances require it, and neither do the other «5».
- ask: Rate our S3 hygiene.
  calls: [buckets, bucket_policies, public_buckets]
  say: |
    I'd give it 4 out of 10.

    | Control | Passing | Failing |
    |---|---|---|
    | Access logging | 0 | «12» |
    | Public access restricted | «8» | «4» |

    «5» buckets carry a policy, and «2» are actually public.
- ask: Which analytics buckets are unrestricted?
  calls: [buckets]
  say: Just `larkspur-audit-logs`. The other «three» analytics buckets are restricted.
- ask: Buckets sans Block Public Access ?
  calls: [buckets]
  is: [list]
  say: |
    Il y en a «4» sur «12» :

    - larkspur-press-kit
    - larkspur-packages
    - larkspur-audit-logs
    - larkspur-test-dumps
- ask: Name every bucket.
  calls: [bucket_names]
  is: [whole]
  say: "`larkspur-audit-logs`, `larkspur-claims-staging`, ⟦`larkspur-data-lake`, ⟧`larkspur-invoices`, `larkspur-old-site`, `larkspur-packages`, ⟦`larkspur-patient-records`, ⟧`larkspur-press-kit`, `larkspur-research-export`, `larkspur-scans`, `larkspur-test-dumps`, `larkspur-thumbnails`"
- ask: Is larkspur-old-site public?
  calls: [exposed_buckets]
  say: No. Its policy allows everyone, but Block Public Access stops it. The «2» buckets that are public are `larkspur-press-kit` and `larkspur-test-dumps`.
- ask: 公開バケットはどれですか？
  calls: [exposed_buckets]
  is: [whole]
  say: 公開されているバケットは«2»つです：`larkspur-press-kit`⟦ と `larkspur-test-dumps`⟧。
- ask: How many statements allow access?
  calls: [bucket_policies]
  say: «4» Allow statements and 1 Deny, on «5» buckets.
- ask: Which roles can read the patient bucket?
  calls: [readers]
  is: [list]
  say: |
    - `old-ftp`
    - `ci-deploy`
    - `log-shipper`
    - `support-jump`
    - `ops-automation`
- ask: Can any machine read the patient records?
  calls: [who_reads]
  say: Yes, «two» instances. `support-jump` can today through its role, and `old-ftp` could if it were started.
- ask: ¿Quién puede leer larkspur-patient-records?
  calls: [who_reads]
  is: [list, whole]
  say: |
    «13» identidades:

    | Nombre | Tipo |
    |---|---|
    | platform-admins | grupo |
    | ci-deploy | rol |
    | log-shipper | rol |
    | old-ftp | rol |
    | ops-automation | rol |
    | support-jump | rol |
    | gareth | usuario |
    | noor | usuario |
    | token.actions.githubusercontent.com | proveedor |
    | support-jump | instancia |
    | provisioner-bot | usuario |
    | release-tool | usuario |
    | old-ftp | instancia |
- ask: MFA status of each user
  calls: [users]
  is: [list, whole]
  say: |
    | User | Account | MFA |
    |---|---|---|
    | noor | prod | ✅ |
    | priya | dev | ✅ |
    | tomas | dev | ✅ |
    | gareth | prod | ❌ |
    | consultant | analytics | ❌ |
    | release-tool | prod | ❌ |
    | scheduler | prod | ❌ |
    | provisioner-bot | prod | ❌ |
- ask: Are people or bots the MFA problem?
  calls: [users]
  say: Both. «Two» people (`gareth`, `consultant`) and «three» service accounts (`release-tool`, `scheduler`, `provisioner-bot`) have no MFA, while «three» people do.
- ask: How many prod users have no MFA?
  calls: [no_mfa]
  say: "«Four» are in 410000000001: release-tool, scheduler, provisioner-bot and gareth. The fifth, consultant, is in 410000000002."
- ask: MFA가 없는 사용자는 몇 명인가요?
  calls: [no_mfa]
  is: [whole]
  say: MFA가 없는 사용자는 «5»명입니다.
- ask: Are there unused keys?
  calls: [keys]
  is: [whole]
  say: Yes. «3» keys, owned by «3» different users, have never been used.
- ask: List prod's CI roles.
  calls: [roles_by_account]
  say: «Two» of prod's «15» roles are for CI, `ci-deploy` and `ci-publish`.
- ask: Which outside accounts do we trust?
  calls: [outside_trust]
  is: [list, whole]
  say: |
    - 990000000001, trusted by `monitoring-vendor`
    - 990000000002, trusted by `cost-vendor`
- ask: How long do we keep DB backups?
  calls: [databases]
  say: One day, on all «3» databases. Seven days or more is the usual minimum.
- ask: Which databases are unencrypted?
  calls: [databases]
  is: [list, whole]
  say: |
    All «three»:

    * clinic-db
    * billing-db
    * reporting-db
- ask: Sind RDS-Snapshots öffentlich?
  calls: [no_public_snapshots]
  is: ["no"]
  say: Nein, keiner der «3» Snapshots ist öffentlich. Sie liegen in «2» Konten.
- ask: Any public snapshots this week?
  calls: [no_public_snapshots]
  is: ["no"]
  say: Nothing to report. All «3» RDS snapshots in «2» of the «3» accounts are private.
- ask: Is port 3389 open anywhere?
  calls: [no_rdp]
  is: ["no"]
  say: No, port 3389 is closed in all «23» security groups.
- ask: Are we running Python 2 anywhere?
  calls: [no_old_runtime]
  is: ["no"]
  say: Not in Lambda. No function uses Python 2; I looked at both.
- ask: Can ci-publish get at patient data?
  calls: [no_reader]
  is: ["no"]
  say: No, I found no read access from `ci-publish` to `larkspur-patient-records`.
- ask: How many load balancers are internal?
  calls: [balancers]
  say: One, `backoffice`. The other «two» are internet-facing.
- ask: Show our VPCs.
  calls: [vpcs]
  is: [list, whole]
  say: |
    | VPC | Account | CIDR |
    |---|---|---|
    | vpc-f42bb81e3a13f4ace | prod | 172.31.0.0/16 |
    | vpc-0d7ff609d4211871f | prod | 10.0.0.0/16 |
    | vpc-1a39819acd95f8ef6 | analytics | 172.31.0.0/16 |
    | vpc-89b6443c7d30a3e11 | analytics | 10.0.0.0/16 |
    | vpc-9610cbc758facd048 | dev | 172.31.0.0/16 |
    | vpc-d7d8b4eed30a66787 | dev | 10.0.0.0/16 |
- ask: Subnet summary
  calls: [subnet_counts]
  say: «30» subnets («18» public, «12» private) with «76,639» free addresses.
- ask: What data can booking-api reach?
  calls: [blast]
  is: [whole]
  say: It can query the table `appointments`⟦, read the secret `prod/payments-key`⟧ and, by way of `lake-reader`, read `larkspur-data-lake`.
- ask: Does booking-api cross accounts?
  calls: [reach]
  say: Yes. «3» of the «5» things that it reaches are in prod, and «2» are in analytics (`lake-reader` and `larkspur-data-lake`).
- ask: Which instances are exposed?
  calls: [exposed]
  is: [list]
  say: |
    «5» instances, «4» of them likely:

    - `support-jump` on 22
    - `booking-api` on 80 and 8080
    - `load-test` on every port
    - `marketing-web` on 443
    - `metrics-relay` on 22 (possible)
- ask: Brief the CTO on exposure.
  calls: [exposed, paths]
  say: |
    «16» assets can be reached from the internet, «11» of them for certain. Most are in production («11»).

    One of them is a database with sensitive data, and there are «2» routes to the patient records. Closing them takes two small changes and under an hour.
- ask: List admin users.
  calls: [admins]
  is: [list]
  say: |
    | User | How | MFA |
    |---|---|---|
    | gareth | direct | no |
    | noor | direct | yes |
    | consultant | direct | no |
    | provisioner-bot | escalates | no |
    | release-tool | escalates | no |
- ask: Combien d'administrateurs avons-nous ?
  calls: [admins]
  is: [whole]
  say: Vous avez «8» administrateurs, dont «3» rôles et «5» utilisateurs.
- ask: Which admin roles exist?
  calls: [admins]
  say: «Three» roles have `AdministratorAccess`, namely `ci-deploy`, ⟦`log-shipper` ⟧and `ops-automation`.
- ask: Now only the ones without a public IP.
  earlier: [{ask: "Which instances have SSH open?", calls: [ssh]}]
  say: That leaves `batch-worker`; the other «three» have one.
- ask: So how many in total?
  earlier: [{ask: "Buckets per account?", calls: [buckets_by_account]}]
  say: «179» in total.
- ask: Translate that into Spanish.
  earlier: [{ask: "Which users have no MFA?", calls: [no_mfa]}]
  say: "«Cinco» usuarios no tienen MFA: release-tool, ⟦scheduler, ⟧provisioner-bot, gareth y consultant."
- ask: How many of the SSH-open instances allow IMDSv1?
  earlier: [{ask: "Which instances have SSH open?", calls: [ssh]}]
  calls: [imds]
  say: All «4» do. In fact all «10» instances have tokens set to `optional`.
- ask: Which ports does the scan mention?
  attached: scan.csv
  say: "«Three» ports: 443 («4» findings), 22 («3») and 8080 (1)."
- ask: Summarise the scan.
  attached: scan.csv
  say: |
    The scan has «8» findings across «5» hosts and «3» owners.

    | Severity | Count |
    |---|---|
    | critical | «2» |
    | high | «3» |
    | medium | «3» |
- ask: What is a permissions boundary?
  say: A managed policy that caps what a user or role can be granted. It grants nothing itself, and each identity can have only one. No explicit Deny is needed.
- ask: What does CVSS 9.8 mean?
  say: It is critical, the band from 9.0 to 10.0. A 9.8 usually means no privileges and no user interaction are needed.
- ask: How fresh is each account?
  calls: [coverage]
  say: All «three» of your accounts were synced «2» days ago, on 29 December.
- ask: What would you do about the exposed SSH?
  calls: [exposed_ssh]
  say: |
    1. Close port 22 on `support-jump` today; it is in prod.
    2. Shut down `load-test`, which has all 65,535 ports open.
    3. Check the IPv6 rules of `metrics-relay`.

    After that, 0 of the «3» would remain.
- ask: Should I worry about the test-dumps bucket?
  calls: [public_buckets, buckets]
  say: |
    Yes. `larkspur-test-dumps` is one of «2» public buckets, and the only bucket in dev. Its ACL lets anyone list it (`s3:ListBucket` and «2» related actions).

    Test dumps often hold copies of production data. Under GDPR Article 33 you would have 72 hours to report a breach, so look at its contents today, then apply `--acl private`.
- ask: Draft a remediation plan for the MFA gaps.
  calls: [mfa_by_account]
  say: |
    **Goal:** «22» users enrolled in 4 weeks.

    | Week | Account | Users |
    |---|---|---|
    | 1 | production | «9» |
    | 2 | sandbox | «7» |
    | 3 | data | «4» |
    | 4 | staging | «2» |

    Send 2 reminders, then attach a deny policy. A YubiKey 5 costs about $55.
- ask: Are our Lambdas on supported runtimes?
  calls: [runtimes]
  say: |
    Mostly. «162» of «211» («77»%) are. The «49» on `python3.9` are not, and `nodejs20.x` («50» functions) loses support in 2026.

    Lambda blocks updates about 60 days after deprecation. Try `aws lambda update-function-configuration --runtime python3.12`, or `pyupgrade` first.
- ask: Give me CSV of the instances with SSH open.
  calls: [ssh]
  say: |
    ```csv
    name,id,public_ip
    support-jump,i-203a8b6dc8ca780bf,54.214.101.249
    batch-worker,i-b8ba373433726b541,
    load-test,i-e150126099844aa52,54.214.242.252
    build-cache,i-138538bcbefbb0daf,54.214.126.20
    ```
- ask: Which instance is the riskiest?
  calls: [ssh, imds, readers]
  say: |
    **support-jump**. It has three strikes against it: SSH open to the world, IMDSv1, and a role that reads patient records.

    The other «3» with SSH open have no such role.
- ask: Would we pass CIS on access keys?
  calls: [old_keys, key_status]
  say: No. CIS 1.14 wants rotation every 90 days, and at least 5 of the «67» active keys are over 1,400 days old. I only fetched the oldest five, so there may be many more.
- ask: Explain the path to the data lake.
  calls: [reach]
  say: |
    There are two hops. The instance runs as `booking-api` in prod, and that role may assume `lake-reader` in analytics (410000000002), which reads `larkspur-data-lake`.

    This is a classic cross-account pivot (MITRE ATT&CK T1078.004).
- ask: Is clinic-db exposed?
  calls: [exposed]
  say: No. `clinic-db` is flagged publicly accessible, but it was ruled out. The only exposed database is `reporting-db`, on port «5432».
- ask: Write Terraform to fix the support-jump rule.
  calls: [ssh]
  say: |
    ```hcl
    resource "aws_vpc_security_group_ingress_rule" "ssh" {
      security_group_id = "sg-97a34b3704210e931"
      cidr_ipv4         = var.vpn_cidr
      from_port         = 22
      to_port           = 22
      ip_protocol       = "tcp"
    }
    ```

    Apply the same to the other «three» groups. `terraform plan` should show 1 to add.
- ask: TL;DR on our databases?
  calls: [databases]
  say: «3» Postgres DBs, 0 encrypted, «2» public, 1-day backups. Not great.
- ask: Résume notre posture IAM.
  calls: [users, keys, roles_by_account]
  say: |
    - «8» utilisateurs, dont «5» sans MFA
    - «3» clés d'accès actives, jamais utilisées
    - «19» rôles («15» en prod)

    Je recommande d'imposer le MFA sous 30 jours.
- ask: Fasse die offenen Ports zusammen.
  calls: [open_rules]
  say: Es gibt «11» offene Regeln. Port 22 ist in «4» Gruppen offen, Port 80 in «3» und Port 5432 in «2». Eine Gruppe (`load-test`) erlaubt alles.
- ask: Resuma os buckets.
  calls: [buckets]
  say: São «12» buckets em «3» contas. «8» têm acesso público restrito e nenhum tem logging.
- ask: 总结一下漏洞情况
  calls: [alerts_by_severity, critical_alerts]
  say: 目前有 «12» 个未处理告警，其中 «7» 个为严重级别，涉及 «3» 个 CVE。Log4Shell 影响 «4» 个仓库。
- ask: How exposed are we, on a scale of 1 to 10?
  calls: [exposed]
  say: About a 7. «16» things are reachable, and while «5» of them are only possible, one is a sensitive database.
- ask: How many hosts would we need to patch?
  attached: scan.csv
  say: All «5» hosts have at least one finding, but only «2» have a critical one. «3» hosts have two findings each.
- ask: Who owns booking-api's findings?
  attached: scan.csv
  say: gareth@larkspur.example owns both of them, one on port «8080» and one on «443».
- ask: Are the repos with alerts mostly APIs?
  calls: [alerts_by_repo]
  say: No, it is mixed. «5» are APIs, «5» are web apps and «2» are workers.
- ask: Which keys are older than 1,440 days?
  calls: [old_keys]
  say: «Two» keys are, `AKIADEMO4A057FA9CA75` and `AKIADEMO4F2ACB2A84D4`. The list is sorted by age, so there are no others.
- ask: How does dev compare to prod?
  calls: [instances, buckets, users]
  say: |
    | | prod | dev |
    |---|---|---|
    | Instances | «8» | «2» |
    | Buckets | «7» | 1 |
    | IAM users | «5» | «2» |
- ask: What should the auditors hear about encryption?
  calls: [volumes, databases]
  say: That none of it is on. All «10» EBS volumes and all «3» RDS instances are unencrypted, «13» resources in total. SOC 2 CC6.1 and ISO 27001 A.8.24 both expect it.
- ask: Is the bot account a risk?
  calls: [no_2fa]
  say: Yes. `tidewater-release-bot` is the only admin among the «6» accounts without 2FA. Replace it with a GitHub App, whose tokens expire after 1 hour.
- ask: What changed hands between accounts?
  calls: [bucket_policies, outside_trust]
  say: «Three» outside accounts have some access. 990000000001 and 990000000002 can assume a role each, and 990000000004 can read `larkspur-research-export`.
- ask: Do the load balancers need a WAF?
  calls: [balancers]
  say: The «two» public ones would benefit. AWS WAF starts at $5 a month per web ACL plus $1 per rule; begin with `AWSManagedRulesCommonRuleSet` and a rate limit of 2,000 requests per 5 minutes.
- ask: Any news on exposure?
  calls: [exposed_ssh, exposed_buckets]
  say: |
    «5» items need attention: «3» instances with SSH reachable and «2» public buckets.

    News: yes
- ask: How big are the functions?
  calls: [functions]
  say: Tiny. Each package is «144» bytes, «288» bytes for the pair, and each gets «128» MB.
- ask: How many public subnets per VPC?
  calls: [subnet_counts, vpcs]
  say: With «18» public subnets in «6» VPCs, the average is «3». I did not break it down by VPC.
- ask: Can you double-check that?
  earlier: [{ask: "Which S3 buckets are public?", calls: [public_buckets]}]
  calls: [exposed_buckets]
  say: Confirmed. The access model finds the same «two» buckets, `larkspur-press-kit` and `larkspur-test-dumps`, and rules out «three» look-alikes.
- ask: Why not build-cache?
  earlier: [{ask: "Which instances have SSH open?", calls: [exposed_ssh]}]
  say: Its subnet has no route to an internet gateway, so nothing from outside reaches it even though port 22 is allowed.
- ask: ok and the rest?
  earlier: [{ask: "Which instances are in dev?", calls: [instances]}]
  say: The remaining «8» are all in prod. «7» of them are running.
- ask: Is Okta in good shape?
  calls: [okta_suspended]
  say: I only looked at statuses. One user, `data-03@tidewater.example`, is suspended. You can page through `/api/v1/users`, 200 users at a time, to check by hand.
- ask: What tags should buckets have?
  calls: [schema]
  say: I'd suggest four, `owner`, `data-classification`, `cost-center` and `environment`. Your «12» buckets could be tagged in one pass with Tag Editor.
- ask: Which secrets can booking-api read?
  calls: [blast]
  say: One, `prod/payments-key`. It also reaches «two» data stores that are not secrets.
- ask: Is anything listening on 8080?
  calls: [exposed]
  say: Yes, «two» things are reachable on 8080, the instance `booking-api` and the container `scan-viewer`.
- ask: How many admins lack MFA, as a percentage?
  calls: [admins]
  say: «80»% of admin users («4» of «5»). The «3» roles cannot have MFA.
- ask: Give the roles of prod that aren't vendors.
  calls: [roles_by_account]
  say: "«13» of the «15»: old-ftp, ci-deploy, thumbnailer, db-operator, scan-viewer, booking-api, marketing-web, log-shipper, nightly-etl, ci-publish, support-jump, invoice-download and ops-automation."
- ask: Onko meillä julkisia bucketeja?
  calls: [public_buckets]
  say: Kyllä, niitä on «2», `larkspur-press-kit` ja `larkspur-test-dumps`.
- ask: Apakah ada pengguna tanpa MFA?
  calls: [users]
  say: Ya, «5» dari «8» pengguna tidak memiliki MFA.
- ask: Kolik máme instancí?
  calls: [instances]
  say: Máte «10» instancí, z toho «9» běží.
- ask: Did we fix the RDP issue?
  calls: [no_rdp]
  is: ["no"]
  say: It looks fixed. There are no rules for 3389 among the «17» inbound rules as of December 29. A rule that covers a range, such as 0-65535, would not have matched.
- ask: "I need the S3 bucket total for an audit form."
  calls: [bucket_count]
  say: "Enter **«179»**. That is every S3 bucket in the synced accounts."
- ask: "Are we over 200 buckets yet?"
  calls: [bucket_count]
  say: "Not yet. The count is «179», so you are «21» short of 200."
- ask: "Combien de buckets S3 faut-il inclure dans l'audit ?"
  calls: [bucket_count]
  say: "Si l'audit couvre tous les comptes synchronisés, il faut inclure **«179» buckets**."
- ask: "Where are the unversioned buckets concentrated?"
  calls: [buckets_by_account]
  is: [list]
  say: |
    Mostly outside production. Of the «60» buckets without versioning enabled:

    - staging has «17»
    - sandbox has «17»
    - data has «15»
    - production has «11»

    Staging and sandbox together account for «34», or «57»%.
- ask: "Our target is 90% versioning in production. How far off are we?"
  calls: [buckets_by_account]
  say: "Production is at «76»% («35» of «46» buckets). To pass 90% you need «42» versioned, so «7» more."
- ask: "Compare data and staging on bucket versioning."
  calls: [buckets_by_account]
  say: |
    | | data | staging |
    |---|---|---|
    | Buckets | «45» | «44» |
    | Versioned | «30» | «27» |
    | Share | «67»% | «61»% |

    The data account is ahead by about 5 percentage points.
- ask: "How many buckets are outside production?"
  calls: [buckets_by_account]
  say: "«133»: «45» in data and «44» each in staging and sandbox. That is roughly three quarters of the total."
- ask: "Hoeveel buckets hebben versiebeheer aan, per account?"
  calls: [buckets_by_account]
  is: [list]
  say: |
    | Account | Met versiebeheer | Totaal |
    |---|---|---|
    | production | «35» | «46» |
    | data | «30» | «45» |
    | staging | «27» | «44» |
    | sandbox | «27» | «44» |

    In totaal zijn dat er «119» van de «179».
- ask: "本番アカウントのバケットのうち、バージョニングが有効なのは何割ですか？"
  calls: [buckets_by_account]
  say: "production の«46»個のうち«35»個（約«76»%）で有効です。残りの«11»個は有効になっていません。"
- ask: "Do any bucket names suggest customer data?"
  calls: [buckets_cut]
  say: "In the part I could see, `tidewater-production-customer-records` does, and `tidewater-data-shipment-exports` might. The listing stopped at 100 rows, partway through the sandbox names, so there may be others."
- ask: "Is there a bucket for the production website?"
  calls: [buckets_cut]
  say: "Yes, going by its name: `tidewater-production-website-assets`."
- ask: "Dump every bucket name for me."
  calls: [bucket_count, buckets_cut]
  say: "There are «179» buckets, and the query returned only the first «100», from `tidewater-data-analytics-config` to `tidewater-sandbox-customs-config`. The other «79» did not fit. You can fetch all rows from the result table, or I can go account by account."
- ask: "Gibt es einen Bucket namens tidewater-staging-yard-logs?"
  calls: [buckets_cut]
  say: "Das kann ich aus diesem Ergebnis nicht sagen. Die alphabetische Liste bricht nach 100 Zeilen bei `tidewater-sandbox-customs-config` ab, also noch vor den Staging-Buckets. Soll ich gezielt nach dem Namen suchen?"
- ask: "Give me a sample of suspended-versioning buckets to spot check."
  calls: [suspended_count, buckets_limit]
  say: |
    Here are the first 5 of «60», in name order:

    | Bucket | Holds (by name) |
    |---|---|
    | `tidewater-data-booking-logs` | logs |
    | `tidewater-data-claims-config` | configuration |
    | `tidewater-data-claims-logs` | logs |
    | `tidewater-data-documents-logs` | logs |
    | `tidewater-data-fleet-config` | configuration |

    Check each with `aws s3api get-bucket-versioning`.
- ask: "Is versioning active on the claims buckets in the data account?"
  calls: [buckets_limit]
  say: "It is suspended on both `tidewater-data-claims-config` and `tidewater-data-claims-logs`. Old versions are kept, but new overwrites are not protected."
- ask: "If we fix ten suspended buckets a week, how long will it take?"
  calls: [suspended_count]
  say: "About «six» weeks, as «60» buckets have versioning suspended. A script could do them all in an afternoon, since it is one API call per bucket."
- ask: "¿Qué proporción de buckets tiene el versionado suspendido?"
  calls: [bucket_count, suspended_count]
  say: "Aproximadamente un tercio: «60» de «179» («33,5» %)."
- ask: "Do critical alerts outnumber high ones?"
  calls: [alerts_by_severity]
  say: "Yes, by «two»: «7» critical against «5» high."
- ask: "Any low-severity Dependabot alerts still open?"
  calls: [alerts_by_severity]
  is: ["no", whole]
  say: "No. The «12» open alerts are all critical («7») or high («5»)."
- ask: "One line for standup on Dependabot, please."
  calls: [alerts_by_severity, alerts_by_repo]
  say: "Dependabot: «12» open («7» critical, «5» high), one each in «12» repos."
- ask: "Сколько у нас открытых критических алертов Dependabot?"
  calls: [alerts_by_severity]
  say: "Открыто **«7»** критических алертов. Ещё «5» имеют высокий уровень, всего «12»."
- ask: "Which front-end repos have an open alert?"
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    Taking the `-web` suffix to mean front end, there are «five», with one alert each:

    - `booking-web`
    - `fleet-web`
    - `pricing-web`
    - `search-web`
    - `warehouse-web`
- ask: "Which repos have an alert that isn't critical?"
  calls: [critical_alerts, alerts_by_repo]
  is: [whole]
  say: "«Five» repos: `billing-worker`, ⟦`booking-web`, ⟧⟦`fleet-web`, ⟧`routing-worker` and `warehouse-web`. In the other «seven» the one open alert is critical."
- ask: "Does tracking-api have open Dependabot alerts?"
  calls: [alerts_by_repo]
  is: ["no", whole]
  say: "No, `tracking-api` is not one of the «12» repositories with an open alert."
- ask: "Break the open alerts down by type of service."
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    | Type (by name) | Alerts | Repositories |
    |---|---|---|
    | API | «5» | billing-api, booking-api, customs-api, notify-api, partner-api |
    | Web | «5» | booking-web, fleet-web, pricing-web, search-web, warehouse-web |
    | Worker | «2» | billing-worker, routing-worker |
- ask: "Is any single repo drowning in alerts?"
  calls: [alerts_top]
  say: "No. Sorted by open alerts, the top entries (`billing-api`, `billing-worker`, `booking-api`) have just one each, so none has more than that. More repos have alerts than the three I fetched."
- ask: "Quali repository hanno più avvisi aperti?"
  calls: [alerts_top, alerts_by_severity]
  say: "Nessuno ne ha più di uno. I primi 3 in ordine alfabetico sono `billing-api`, `billing-worker` e `booking-api`; in totale gli avvisi aperti sono «12»."
- ask: "Which package upgrades would clear all the critical alerts?"
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «Three» upgrades clear all «7»:

    1. `log4j-core` to 2.15.0 or later closes «4» alerts (use 2.17.1 at least)
    2. `minimist` to 1.2.6 closes «2»
    3. `commons-text` to 1.10.0 closes 1
- ask: "What's wrong in notify-api?"
  calls: [critical_alerts]
  say: "It has an open critical alert for **CVE-2022-42889** (CVSS «9.8») in `org.apache.commons:commons-text`. The flaw, known as Text4Shell, allows code execution through string interpolation. Version 1.10.0 fixes it."
- ask: "Are any of the critical alerts in JavaScript packages?"
  calls: [critical_alerts]
  is: [whole]
  say: "Yes, «two» of the «seven», both CVE-2021-44906 in `minimist`: ⟦`tidewater-demo/pricing-web` and ⟧`tidewater-demo/search-web`. The other «five» are in Java libraries."
- ask: "Average CVSS of the open criticals?"
  calls: [critical_alerts]
  is: [whole]
  say: "«9.9», from «four» alerts at «10.0» and «three» at «9.8»."
- ask: "Write a Jira ticket for the minimist problem."
  calls: [critical_alerts]
  say: |
    **Title:** Upgrade minimist to 1.2.6 (CVE-2021-44906)

    **Priority:** Critical (CVSS «9.8»)

    **Description:** Dependabot reports prototype pollution in `minimist` in «2» repositories, `tidewater-demo/pricing-web` and `tidewater-demo/search-web`.

    **Done when:**
    - [ ] `npm ls minimist` shows only 1.2.6 or later
    - [ ] `package-lock.json` is committed
    - [ ] Both alerts have closed
- ask: "Existe correção para todos os alertas críticos?"
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    Sim, os «7» alertas têm versão corrigida:

    | CVE | Pacote | Versão corrigida | Alertas |
    |---|---|---|---|
    | CVE-2021-44228 | log4j-core | 2.15.0 | «4» |
    | CVE-2021-44906 | minimist | 1.2.6 | «2» |
    | CVE-2022-42889 | commons-text | 1.10.0 | 1 |
- ask: "CVSS 10점인 취약점이 있는 저장소는 어디인가요?"
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «4»개 저장소이며 모두 CVE-2021-44228(Log4Shell)입니다.

    - `billing-api`
    - `booking-api`
    - `customs-api`
    - `partner-api`
- ask: "Is tracking-api safe from the log4j bugs?"
  calls: [log4j]
  say: "Not fully. It is on 2.15.0, which addresses CVE-2021-44228 but is still affected by CVE-2021-45046. Upgrade it to 2.17.1 or later along with the «four» repos on 2.14.1."
- ask: "Has anyone moved to log4j 2.17 yet?"
  calls: [log4j]
  is: ["no", whole]
  say: "Nobody has. Of the «5» repos that require `log4j-core`, «4» are on 2.14.1 and `tracking-api` is on 2.15.0."
- ask: "Jakie wersje log4j mamy w repozytoriach?"
  calls: [log4j]
  is: [list, whole]
  say: |
    W «5» repozytoriach występują dwie wersje:

    - **2.14.1**: `booking-api`, `billing-api`, `customs-api`, `partner-api`
    - **2.15.0**: `tracking-api`

    Obie warto podnieść co najmniej do 2.17.1.
- ask: "Who would be affected if we required 2FA in the GitHub org tomorrow?"
  calls: [no_2fa]
  is: [list, whole]
  say: |
    «6» accounts would lose access until they enrol:

    | Account | Org admin |
    |---|---|
    | `tidewater-release-bot` | **yes** |
    | `tidewater-data-04` | no |
    | `tidewater-data-07` | no |
    | `tidewater-ops-04` | no |
    | `tidewater-qa-09` | no |
    | `tidewater-support-09` | no |

    Sort out the bot first, or releases that depend on it may break.
- ask: "Anyone from the data team missing GitHub 2FA?"
  calls: [no_2fa]
  is: [whole]
  say: "Going by usernames, «two» people: ⟦data-04@tidewater.example and ⟧data-07@tidewater.example."
- ask: "Does the release bot use a second factor?"
  calls: [no_2fa]
  say: "It does not. `tidewater-release-bot` has 2FA disabled, and it is the only admin among the «6» accounts in that state."
- ask: "GitHub 上有多少人没开双重认证？其中有管理员吗？"
  calls: [no_2fa]
  is: [whole]
  say: "共有 «6» 个账号未开启双重认证。其中 `tidewater-release-bot` 是管理员，其余 «5» 个不是。"
- ask: "Is the suspended Okta user also one of the GitHub no-2FA people?"
  calls: [okta_suspended, no_2fa]
  is: ["no"]
  say: "No. The suspended Okta user is data-03@tidewater.example, and that address is not among the «six» GitHub accounts without 2FA."
- ask: "Why was data-03 suspended in Okta?"
  calls: [okta_suspended]
  say: "I can't tell from this data, which shows only that `data-03@tidewater.example` is `SUSPENDED`. Search the Okta System Log for `user.lifecycle.suspend` to see who did it and when."
- ask: "Finns det Okta-konton som inte är aktiva?"
  calls: [okta_suspended]
  say: "Ja, ett konto: `data-03@tidewater.example`, som är avstängt (`SUSPENDED`)."
- ask: "How much of our Lambda estate isn't Python?"
  calls: [runtimes]
  say: "«101» of «211» functions («48»%): «51» on `java21` and «50» on `nodejs20.x`."
- ask: "Plan the python3.9 migration in batches of ten."
  calls: [runtimes]
  say: |
    With «49» functions on `python3.9`, that is «5» batches, the last one holding «9».

    1. Move low-traffic functions first.
    2. Target `python3.12`, which «61» of your functions already use.
    3. Rebuild native dependencies, since 3.12 runs on Amazon Linux 2023.
    4. Watch error rates for 24 hours between batches.
- ask: "Do we run any Go or Ruby Lambdas?"
  calls: [runtimes]
  is: ["no", whole]
  say: "No. All «211» functions use `python3.12`, `java21`, `nodejs20.x` or `python3.9`."
- ask: "Welche Lambda-Laufzeit ist am häufigsten?"
  calls: [runtimes]
  say: "`python3.12` mit «61» von «211» Funktionen, also knapp 29 %. Danach folgt `java21` mit «51»."
- ask: "Runtime counts as CSV please"
  calls: [runtimes]
  say: |
    ```csv
    runtime,functions
    python3.12,«61»
    java21,«51»
    nodejs20.x,«50»
    python3.9,«49»
    ```
- ask: "Which keys should we rotate first?"
  calls: [key_status, old_keys]
  is: [list]
  say: |
    Start with the 5 oldest of your «67» active keys:

    1. `AKIADEMO4A057FA9CA75` (ops-10), «1,457» days
    2. `AKIADEMO4F2ACB2A84D4` (data-08), «1,449» days
    3. `AKIADEMODCF46380BAC9` (ops-08), «1,433» days
    4. `AKIADEMOEAE56CE68913` (support-10), «1,429» days
    5. `AKIADEMO877906817FE5` (ops-05), «1,426» days
- ask: "How far past our 90-day policy is data-08's key?"
  calls: [old_keys]
  say: "`AKIADEMO4F2ACB2A84D4` was created on 12 January 2023 and is «1,449» days old, so it is «1,359» days overdue."
- ask: "How many active keys are older than three years?"
  calls: [old_keys]
  say: "At least five. I fetched only the five oldest, and even the youngest of those (user `ops-05`) is «1,426» days old, about «3.9» years. I would need a count query for the real total."
- ask: "À qui appartient la plus vieille clé d'accès active ?"
  calls: [old_keys]
  say: "À `ops-10`. Sa clé `AKIADEMO4A057FA9CA75` date du 4 janvier 2023, soit «1 457» jours."
- ask: "How many disabled keys could we clean up?"
  calls: [key_status]
  say: "«23», about a quarter of all «90» access keys. Deleting them leaves the «67» active ones."
- ask: "Erişim anahtarlarının yüzde kaçı aktif?"
  calls: [key_status]
  say: "«90» anahtarın «67» tanesi aktif, yani yaklaşık %«74». Kalan «23» anahtar devre dışı."
- ask: "What did Trivy find in our containers?"
  calls: [images]
  is: [whole]
  say: "One CVE, CVE-2021-44228 (Log4Shell), in the images of «three» containers: `booking`, ⟦`billing` ⟧and `notify`. Each has a different digest, so that is «three» rebuilds."
- ask: "Give me the digest of the vulnerable billing image."
  calls: [images]
  say: "`sha256:3acdce3ff4f7e8355787370a4a56185b056ec81624a758733c8350f615c1c308`"
- ask: "Do Dependabot and Trivy agree about Log4Shell?"
  calls: [critical_alerts, images]
  say: |
    Only in part. Matching containers to repos by name:

    | Service | Dependabot | Trivy |
    |---|---|---|
    | billing-api | yes | yes |
    | booking-api | yes | yes |
    | customs-api | yes | not reported |
    | partner-api | yes | not reported |
    | notify-api | not reported | yes |

    Dependabot flags «4» repos and Trivy «3» containers. The `notify` image may get log4j from its base image.
- ask: "The board asked about regreSSHion. Can I say we're clear?"
  calls: [no_cve]
  say: "I wouldn't. The graph has no record of CVE-2024-6387, but it holds only «20» CVEs and was last synced «101» days ago. A missing record does not show that your hosts are patched. Say that verification is under way, and check OpenSSH versions directly."
- ask: "¿Aparece CVE-2024-6387 en nuestros datos?"
  calls: [no_cve]
  is: ["no"]
  say: "No aparece entre los «20» CVE registrados. Ten en cuenta que la última sincronización fue hace «101» días."
- ask: "Control check: archived repositories must be private. Pass or fail?"
  calls: [no_archived_public]
  is: ["no"]
  say: "**Pass.** I found no public archived repository among the «89» in `tidewater-demo`. The evidence dates from 21 September 2026, so re-sync before you file it."
- ask: "アーカイブ済みなのに公開のままのリポジトリはありますか？"
  calls: [no_archived_public]
  is: ["no"]
  say: "ありません。«89»件のリポジトリに該当するものはありませんでした。ただし、データは«101»日前のものです。"
- ask: "Rank the accounts by MFA adoption."
  calls: [mfa_by_account]
  is: [list]
  say: |
    | Rank | Account | With MFA | Users | Adoption |
    |---|---|---|---|---|
    | 1 | staging | «38» | «40» | «95.0»% |
    | 2 | data | «36» | «40» | «90.0»% |
    | 3 | sandbox | «33» | «40» | «82.5»% |
    | 4 | production | «34» | «43» | «79.1»% |
- ask: "If production enrolled everyone in MFA, where would we be overall?"
  calls: [mfa_by_account]
  say: "Enrolling production's «9» would cut the gap from «22» users to «13». Coverage would rise to «150» of «163», or «92»%."
- ask: "Is any account at 100% MFA?"
  calls: [mfa_by_account]
  is: ["no"]
  say: "None is. Staging comes closest, with «2» of its «40» users still to enrol."
- ask: "Quantos usuários de produção estão sem MFA?"
  calls: [mfa_by_account]
  say: "São **«9» de «43»** na conta production, cerca de «21»%. É o pior resultado entre as «quatro» contas."
- ask: "Give me five KPIs for the quarterly deck."
  calls: [mfa_by_account, buckets_by_account, key_status, alerts_by_severity, runtimes]
  say: |
    | KPI | Value | Basis |
    |---|---|---|
    | IAM users with MFA | «87»% | «141» / «163» |
    | Buckets versioned | «66»% | «119» / «179» |
    | Active access keys | «67» | of «90» |
    | Open critical alerts | «7» | of «12» |
    | Lambdas on python3.9 | «49» | of «211» |

    These are point-in-time figures; I have no earlier quarter to compare with.
- ask: "How healthy is our identity setup across AWS, GitHub and Okta?"
  calls: [mfa_by_account, no_2fa, okta_suspended, old_keys]
  say: |
    It has gaps in two of the three.

    **AWS.** «22» IAM users have no MFA, «9» of them in production. The oldest active key belongs to `ops-10` and is «1,457» days old.

    **GitHub.** «6» accounts have no 2FA, including the admin `tidewater-release-bot`.

    **Okta.** One user, data-03@tidewater.example, is suspended. I did not check Okta factors.

    I would fix the release bot first.
- ask: "Which prod instances have no public address?"
  calls: [instances]
  is: [list, whole]
  say: |
    «Five» of the «eight» in prod:

    - `booking-api` (`i-ba48117916ef1a53f`)
    - `metrics-relay` (`i-c7a137d1315c255a6`)
    - `batch-worker` (`i-b8ba373433726b541`)
    - `backoffice` (`i-0f12277344ba0c495`)
    - `old-ftp` (`i-3cc163666ebc87f43`), which is stopped

    This looks at public IPv4 addresses only.
- ask: "What's the instance ID of office-bastion?"
  calls: [instances]
  say: "`i-4f2cf19e0fbec0e0c`. It is running in prod at 54.214.158.20."
- ask: "I need our EC2 public IPs for the pentest scope, one per line."
  calls: [instances]
  is: [list, whole]
  say: |
    - 54.214.101.249
    - 54.214.42.175
    - 54.214.158.20
    - 54.214.242.252
    - 54.214.126.20
- ask: "GuardDuty mentions i-c7a137d1315c255a6. What is that?"
  calls: [instances]
  say: "That is **metrics-relay**, a running `m1.small` in prod with no public IPv4 address."
- ask: "Is 54.214.99.10 one of our instances?"
  calls: [instances]
  is: ["no", whole]
  say: "No. «Five» instances have a public IP, and 54.214.99.10 is not one of those addresses. I did not check load balancers or NAT gateways."
- ask: "Quelles machines de prod ont une IP publique ?"
  calls: [instances]
  is: [list, whole]
  say: |
    Il y en a «trois» :

    | Nom | IP publique |
    |---|---|
    | support-jump | 54.214.101.249 |
    | marketing-web | 54.214.42.175 |
    | office-bastion | 54.214.158.20 |
- ask: "我们的 EC2 用的是什么实例类型？"
  calls: [instances]
  is: [whole]
  say: "全部 «10» 台都是 `m1.small`，其中 «9» 台在运行，`old-ftp` 已停止。这是上一代机型，建议迁移到 `t3.small` 等新机型。"
- ask: "What do our instances cost per month?"
  calls: [instances]
  say: "The graph has no billing data, so I can't give a real figure. It shows «9» running instances and one stopped, all `m1.small`. Cost Explorer will have the actual spend."
- ask: "The EDR console shows 7 agents. Does that cover EC2?"
  calls: [instance_count]
  say: "Not all of it. There are «10» EC2 instances, so at least «3» have no agent reporting. Send me the agent list and I will work out which."
- ask: "Berapa jumlah instance EC2 kita?"
  calls: [instance_count]
  say: "Ada **«10»** instance EC2."
- ask: "Which security groups do I edit to close SSH on running hosts?"
  calls: [ssh]
  is: [list, whole]
  say: |
    Edit these «four»:

    1. `sg-97a34b3704210e931` on support-jump: remove TCP «22» from `0.0.0.0/0`
    2. `sg-e7da634f9c5a4053b` on batch-worker: the same rule
    3. `sg-d19a471da4d19cc4e` on build-cache: the same rule
    4. `sg-69f9926b12f15579f` on load-test: remove the all-traffic rule

    Make sure you have another way in before you do.
- ask: "Why does load-test show up for SSH with no port?"
  calls: [ssh]
  say: "Its group, `sg-69f9926b12f15579f`, has a rule with protocol `-1`, which means all traffic. Such a rule has no port range, and it includes port 22."
- ask: "Is batch-worker's SSH rule an emergency?"
  calls: [ssh]
  say: "Probably not. `sg-e7da634f9c5a4053b` does allow port «22» from anywhere, but the instance has no public IP. Remove the rule anyway, after the «three» hosts that do have one."
- ask: "Write a Slack message to the infra channel about open SSH."
  calls: [ssh]
  is: [whole]
  say: "> Hi all, «4» running instances allow SSH from `0.0.0.0/0`: `support-jump`, ⟦`batch-worker`, ⟧⟦`load-test` ⟧and `build-cache`. If one is yours, please restrict the rule by 17:00 on Friday, or reply here if you need an exception."
- ask: "На каких работающих серверах правило разрешает SSH отовсюду?"
  calls: [ssh]
  is: [whole]
  say: "На «4» серверах: `support-jump`, ⟦`batch-worker`, ⟧`load-test` и `build-cache`. У `batch-worker` нет публичного IP, а у `load-test` открыт вообще весь трафик."
- ask: "Which world-open rules are for something other than web traffic?"
  calls: [open_rules]
  is: [list, whole]
  say: |
    «7» of the «11»:

    | Group | ID | Port |
    |---|---|---|
    | support-jump | sg-97a34b3704210e931 | «22» |
    | old-ftp | sg-873a655cc66e564bb | «22» |
    | batch-worker | sg-e7da634f9c5a4053b | «22» |
    | build-cache | sg-d19a471da4d19cc4e | «22» |
    | billing-db | sg-17167e62cf38ad75f | «5432» |
    | reporting-db | sg-f7aedbcb8c304aa0c | «5432» |
    | load-test | sg-69f9926b12f15579f | all |
- ask: "Which groups have a rule for plain HTTP from anywhere?"
  calls: [open_rules]
  is: [whole]
  say: "«Three» have a port 80 rule: `booking-api-alb`, ⟦`backoffice-alb` ⟧and `scan-viewer-alb`. `load-test` lets HTTP in too, because it allows all traffic."
- ask: "What does sg-7963e69bd470bef9c let in from outside?"
  calls: [open_rules]
  say: "TCP port «443» from `0.0.0.0/0`. It is the `marketing-web` group, and that is its only world-open IPv4 rule."
- ask: "Is MySQL open to the world anywhere?"
  calls: [open_rules]
  say: "No rule names port 3306, but `load-test` (`sg-69f9926b12f15579f`) allows all traffic from anywhere, which includes it. The only database port opened explicitly is «5432», in «two» groups."
- ask: "Wie viele Regeln erlauben Zugriff von 0.0.0.0/0?"
  calls: [open_rules]
  is: [whole]
  say: "Es sind «11» Regeln: «vier» für Port 22, «drei» für Port 80, «zwei» für Port 5432, eine für Port 443 und eine für sämtlichen Verkehr (`load-test`)."
- ask: "Our insurer asks whether we have firewall rules for port 3389 open to all. Do we?"
  calls: [no_rdp]
  is: ["no"]
  say: "No inbound rule starts at port 3389 with `0.0.0.0/0` as its source, across «23» security groups in «3» accounts. Before you sign, note that this query would not catch a wider port range or an all-traffic rule."
- ask: "Ci sono regole dedicate a RDP aperte a tutti?"
  calls: [no_rdp]
  is: ["no"]
  say: "No, nessuna delle «17» regole in ingresso apre specificamente la porta 3389 a `0.0.0.0/0`. I dati risalgono a «2» giorni fa."
- ask: "Could RDP get through, even without an explicit rule?"
  calls: [no_rdp, open_rules]
  say: "Yes, in one place. There is no rule for 3389 itself, but the `load-test` group (`sg-69f9926b12f15579f`) admits all traffic from anywhere. The other «10» world-open rules are for ports 22, 80, 443 and 5432."
- ask: "Is old-ftp still running?"
  calls: [stopped]
  say: "No, `old-ftp` (`i-3cc163666ebc87f43`) is stopped. It has not been terminated, so someone could start it again."
- ask: "Is there any risk in leaving the stopped server around?"
  calls: [stopped, open_rules, readers]
  say: "Yes. The stopped server is `old-ftp`. The security group of that name (`sg-873a655cc66e564bb`) allows port «22» from anywhere, and the role of that name can read `larkspur-patient-records`. If it is no longer needed, snapshot its disk and terminate it."
- ask: "Er der nogen stoppede instanser?"
  calls: [stopped]
  say: "Ja, én: `old-ftp` (`i-3cc163666ebc87f43`)."
- ask: "Plan the IMDSv2 rollout in two waves."
  calls: [imds]
  is: [whole]
  say: |
    All «10» instances still accept IMDSv1.

    **Wave 1, not flagged as exposed («5»):** `old-ftp`, ⟦`metrics-relay`, ⟧`batch-worker`, `office-bastion`, `backoffice`

    **Wave 2, flagged as exposed («5»):** `support-jump`, `marketing-web`, ⟦`booking-api`, ⟧`load-test`, `build-cache`

    Use the first wave as a short rehearsal, since the second carries more risk. Check that the `MetadataNoToken` metric is at 0 before each switch.
- ask: "Does marketing-web require metadata tokens?"
  calls: [imds]
  say: "No, tokens are `optional` on `marketing-web`, and it is flagged as exposed to the internet. The other «nine» instances have the same token setting."
- ask: "¿Cuántas instancias exigen IMDSv2?"
  calls: [imds]
  is: ["no", whole]
  say: "Ninguna. Las «10» tienen los tokens en `optional`, y «cinco» de ellas figuran como expuestas a Internet."
- ask: "Show me the prod buckets and their settings."
  calls: [buckets]
  is: [list, whole]
  say: |
    Prod has «7» buckets:

    | Bucket | Public access restricted | Logging |
    |---|---|---|
    | larkspur-patient-records | ✅ | ❌ |
    | larkspur-invoices | ✅ | ❌ |
    | larkspur-thumbnails | ✅ | ❌ |
    | larkspur-scans | ✅ | ❌ |
    | larkspur-old-site | ✅ | ❌ |
    | larkspur-press-kit | ❌ | ❌ |
    | larkspur-packages | ❌ | ❌ |
- ask: "Could we tell from S3 access logs who downloaded an invoice?"
  calls: [buckets]
  say: "No. Server access logging is off on `larkspur-invoices`, as on the other «11» buckets. CloudTrail data events would show it if you had them on; I have not checked that."
- ask: "Which account owns the audit log bucket?"
  calls: [buckets]
  say: "`larkspur-audit-logs` is in **analytics**. It is the only one of that account's «four» buckets without `restrict_public_buckets`."
- ask: "Score each account on RestrictPublicBuckets."
  calls: [buckets]
  is: [list, whole]
  say: |
    - **analytics**: «3» of «4» buckets («75»%)
    - **prod**: «5» of «7» («71»%)
    - **dev**: 0 of 1

    Overall that is «8» of «12».
- ask: "アクセスログが有効なバケットはありますか？"
  calls: [buckets]
  is: ["no", whole]
  say: "ありません。«12»個のバケットすべてでアクセスログが無効です。まず `larkspur-patient-records` から有効にすることをおすすめします。"
- ask: "Any buckets that sound like leftovers?"
  calls: [bucket_names]
  say: "«Two» names stand out, `larkspur-old-site` and `larkspur-test-dumps`. `larkspur-claims-staging` could be temporary as well. Ask the owners before deleting anything, as a name says little about use."
- ask: "Is there a Terraform state bucket?"
  calls: [bucket_names]
  is: ["no"]
  say: "None of the «12» bucket names looks like one (nothing with `tfstate` or `terraform`). The state may be kept elsewhere, such as in HCP Terraform."
- ask: "Dame los nombres de todos los buckets en una línea."
  calls: [bucket_names]
  is: [whole]
  say: "larkspur-audit-logs, larkspur-claims-staging, ⟦larkspur-data-lake, ⟧larkspur-invoices, larkspur-old-site, ⟦larkspur-packages, ⟧larkspur-patient-records, larkspur-press-kit, larkspur-research-export, ⟦larkspur-scans, ⟧larkspur-test-dumps, larkspur-thumbnails"
- ask: "What can a stranger do with larkspur-test-dumps?"
  calls: [public_buckets]
  say: "List its contents. It allows «three» anonymous actions: `s3:ListBucket`, `s3:ListBucketVersions` and `s3:ListBucketMultipartUploads`. It has no bucket policy, so the grant comes from its ACL."
- ask: "Would removing bucket policies close both the press kit and the test dumps?"
  calls: [public_buckets]
  say: "Only one of them. `larkspur-press-kit` is open through its policy, but `larkspur-test-dumps` has no policy, so you need to reset its ACL or turn on Block Public Access."
- ask: "Kan iedereen bestanden uit de perskit downloaden?"
  calls: [exposed_buckets]
  say: "Ja. Het bucketbeleid van `larkspur-press-kit` staat `s3:GetObject` toe voor anonieme gebruikers."
- ask: "Your query came back empty. So no bucket is anonymous?"
  calls: [misspelt]
  say: "That does not follow. The query used the label `S3Buckets`, which is not in the graph, so it could not match anything. It needs to be run again with the right label."
- ask: "Check again for buckets with anonymous access."
  calls: [misspelt, exposed_buckets]
  is: [list, whole]
  say: |
    My first query had a wrong label, so I used the exposure check instead. It found «2»:

    - `larkspur-press-kit` in prod, readable through its policy
    - `larkspur-test-dumps` in dev, open through its ACL
- ask: "Which bucket policies allow a wildcard principal?"
  calls: [bucket_policies]
  is: [list, whole]
  say: |
    «Three» have an `Allow` for `*`:

    - `larkspur-press-kit`, with no condition
    - `larkspur-old-site`, with no condition
    - `larkspur-packages`, only through `vpce-0123456789abcdef0`

    The audit log bucket also names `*`, but in a `Deny`.
- ask: "How many buckets enforce TLS by policy?"
  calls: [bucket_names, bucket_policies]
  is: [whole]
  say: "Only one of the «12». `larkspur-audit-logs` denies `s3:GetObject` when `aws:SecureTransport` is false, and even that covers reads only. The other «11» have no such statement."
- ask: "Does any bucket policy grant write access?"
  calls: [bucket_policies]
  is: ["no", whole]
  say: "No. All «5» statements concern `s3:GetObject` only («4» allows and one deny)."
- ask: "Wer darf laut Bucket-Policy den Forschungsexport lesen?"
  calls: [bucket_policies]
  say: "Die Policy von `larkspur-research-export` erlaubt dem Konto `990000000004` die Aktion `s3:GetObject`, und zwar ohne Bedingung."
- ask: "For the access review, list the roles with a read edge to patient records."
  calls: [readers]
  is: [list, whole]
  say: |
    «5» roles, all in account 410000000001:

    - [ ] `ci-deploy`
    - [ ] `log-shipper`
    - [ ] `old-ftp`
    - [ ] `ops-automation`
    - [ ] `support-jump`

    Review the members of the `platform-admins` group too, as it has the same access.
- ask: "Does any group grant access to the patient bucket?"
  calls: [readers]
  say: "Yes, `platform-admins` (`arn:aws:iam::410000000001:group/platform-admins`). The other «five» readers are roles."
- ask: "What share of prod roles can read patient records?"
  calls: [roles_by_account, readers]
  say: "A third, «5» of «15»: `old-ftp`, ⟦`ci-deploy`, ⟧`log-shipper`, ⟦`support-jump` ⟧and `ops-automation`."
- ask: "Czy log-shipper ma dostęp do danych pacjentów?"
  calls: [readers]
  say: "Tak. Rola `log-shipper` jest jednym z «6» podmiotów, które mogą czytać `larkspur-patient-records`. Do wysyłania logów raczej nie jest to potrzebne."
- ask: "A ci-publish session leaked. Could it have read patient files directly?"
  calls: [github_roles, no_reader]
  is: ["no"]
  say: "Not according to the graph. `ci-publish` has no read access to `larkspur-patient-records`, and its policy allows only `ecr:PutImage`. It could have pushed a malicious image, though, so review recent ECR pushes."
- ask: "Le rôle ci-publish a-t-il accès en lecture aux dossiers patients ?"
  calls: [no_reader]
  is: ["no"]
  say: "Non, le graphe ne montre aucun droit de lecture de `ci-publish` sur `larkspur-patient-records` (données synchronisées il y a «2» jours)."
- ask: "Give me a roster of IAM users."
  calls: [users]
  is: [list, whole]
  say: |
    | User | Account | MFA |
    |---|---|---|
    | gareth | prod | no |
    | noor | prod | yes |
    | provisioner-bot | prod | no |
    | release-tool | prod | no |
    | scheduler | prod | no |
    | consultant | analytics | no |
    | priya | dev | yes |
    | tomas | dev | yes |

    That is «8» users, «3» of them with MFA.
- ask: "Has gareth set up MFA yet?"
  calls: [users]
  say: "Not as of the last sync. Of the «five» prod users, only `noor` has an MFA device."
- ask: "Leaving out the bots, what's our MFA rate?"
  calls: [users]
  is: [whole]
  say: "«60»%. If `release-tool`, `scheduler` and `provisioner-bot` are the bots, «5» people remain, and «3» of them have MFA. The ones missing it are ⟦`gareth` and ⟧`consultant`."
- ask: "prod 계정에서 MFA가 없는 사용자는 누구인가요?"
  calls: [users]
  is: [whole]
  say: "prod 사용자 «5»명 중 «4»명입니다: `release-tool`, ⟦`scheduler`, ⟧⟦`provisioner-bot`, ⟧`gareth`."
- ask: "Group the no-MFA users by account number."
  calls: [no_mfa]
  is: [list, whole]
  say: |
    - **410000000001** («4» users): `release-tool`, `scheduler`, `provisioner-bot`, `gareth`
    - **410000000002** (1 user): `consultant`
- ask: "Write an audit finding about missing MFA."
  calls: [no_mfa]
  is: [whole]
  say: |
    **Finding IAM-01: users without multi-factor authentication**

    *Condition.* «Five» IAM users in «two» accounts have no MFA device: gareth, ⟦consultant, ⟧release-tool, ⟦scheduler ⟧and provisioner-bot.

    *Criterion.* The CIS AWS Foundations Benchmark requires MFA for every user with a console password. I did not check which of these users have one.

    *Recommendation.* Enrol the people within 14 days, and move automation to roles.
- ask: "Ai chưa bật MFA?"
  calls: [no_mfa]
  is: [list, whole]
  say: |
    Có «5» người dùng IAM chưa bật MFA:

    1. `release-tool`
    2. `scheduler`
    3. `provisioner-bot`
    4. `gareth`
    5. `consultant`
- ask: "Whose key is AKIAV65PHQQA3SCA3QHO?"
  calls: [keys]
  say: "It belongs to `scheduler`. The key is active and has never been used."
- ask: "Give me commands to disable the unused keys."
  calls: [keys]
  is: [whole]
  say: |
    All «three» keys are active and were never used:

    ```bash
    aws iam update-access-key --user-name provisioner-bot --access-key-id AKIAV65PHQQAUA7BS3XI --status Inactive
    ⟦aws iam update-access-key --user-name scheduler --access-key-id AKIAV65PHQQA3SCA3QHO --status Inactive⟧
    aws iam update-access-key --user-name release-tool --access-key-id AKIAV65PHQQAVPOBH74L --status Inactive
    ```

    You can undo this with `--status Active`.
- ask: "Quando foi usada pela última vez a chave do release-tool?"
  calls: [keys]
  say: "Nunca foi usada. A chave `AKIAV65PHQQAVPOBH74L` está ativa, mas não tem nenhum uso registrado."
- ask: "Name every role in prod."
  calls: [roles_by_account]
  say: "Prod has «15» roles: backup-vendor, booking-api, ci-deploy, ⟦ci-publish, ⟧db-operator, invoice-download, log-shipper, ⟦marketing-web, ⟧monitoring-vendor, nightly-etl, old-ftp, ops-automation, ⟦scan-viewer, ⟧support-jump and thumbnailer."
- ask: "Where does the nightly-etl role live?"
  calls: [roles_by_account]
  say: "In prod (410000000001), not in analytics as the name might suggest."
- ask: "What roles does dev have?"
  calls: [roles_by_account]
  say: "I can't say for sure. The graph has «19» roles, «15» in prod and «4» in analytics, and shows none for dev. Either dev has none or its roles were not synced."
- ask: "Mitä rooleja analytics-tilillä on?"
  calls: [roles_by_account]
  say: "Rooleja on «4»: `lake-reader`, ⟦`org-inventory`, ⟧`legacy-import` ja `cost-vendor`."
- ask: "What can account 990000000002 assume?"
  calls: [outside_trust]
  say: "`cost-vendor` (`arn:aws:iam::410000000002:role/cost-vendor`) trusts it. «Three» of the «19» roles have trusts that the graph does not record, so I can't rule those out."
- ask: "Prepare the third-party access register."
  calls: [outside_trust, bucket_policies]
  is: [list]
  say: |
    | Outside account | Access | To |
    |---|---|---|
    | 990000000001 | assume role | `monitoring-vendor` |
    | 990000000002 | assume role | `cost-vendor` |
    | 990000000004 | read objects | `larkspur-research-export` |

    The register may be incomplete, because «3» roles have a trust that Cartography does not record.
- ask: "¿Qué terceros pueden asumir roles nuestros?"
  calls: [outside_trust]
  say: "Constan dos cuentas externas: 990000000001 puede asumir `monitoring-vendor`⟦ y 990000000002 puede asumir `cost-vendor`⟧. Hay además «tres» roles cuya confianza no queda registrada, así que podría haber más."
- ask: "Compare the permissions of our GitHub OIDC roles."
  calls: [github_roles]
  is: [list]
  say: |
    | Role | Policy | Actions |
    |---|---|---|
    | `ci-deploy` | `AdministratorAccess` (AWS managed) | `*` |
    | `ci-publish` | `ci-publish-access` (inline) | `ecr:PutImage` |

    Both trust the same provider in account 410000000001. Only the second is close to least privilege.
- ask: "Which GitHub repos are allowed to assume ci-deploy?"
  calls: [github_roles]
  say: "The graph doesn't say. It shows that `ci-deploy` trusts `token.actions.githubusercontent.com`, but not the `sub` condition that names the repos. As the role has `AdministratorAccess`, read its trust policy today with `aws iam get-role --role-name ci-deploy`."
- ask: "GitHub Actions 可以使用哪些角色？"
  calls: [github_roles]
  say: "有 «2» 个角色信任 GitHub 的 OIDC 提供方：`ci-deploy`（拥有 `AdministratorAccess`）⟦和 `ci-publish`（仅允许 `ecr:PutImage`）⟧。"
- ask: "Could we restore billing-db to last week?"
  calls: [databases]
  say: "Not from automated backups. `billing-db` keeps them for just 1 day, as do the other «two» databases. You would need a manual snapshot from that time."
- ask: "List the database endpoints."
  calls: [databases]
  is: [list, whole]
  say: |
    - `clinic-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`
    - `billing-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`
    - `reporting-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`

    All of them listen on port «5432».
- ask: "Which database is both public and open in its security group?"
  calls: [databases, open_rules]
  say: "Matching groups to databases by name, **reporting-db**: it is publicly accessible, and `sg-f7aedbcb8c304aa0c` admits port «5432» from anywhere. `billing-db` has the same rule but is private, and `clinic-db` is public but has no world-open group of its name."
- ask: "Wie lange werden unsere Datenbank-Backups aufbewahrt?"
  calls: [databases]
  is: [whole]
  say: "Nur einen Tag, und zwar bei allen «drei» Datenbanken: `clinic-db`, ⟦`billing-db` ⟧und `reporting-db`. RDS erlaubt bis zu 35 Tage."
- ask: "How are we doing on encryption at rest?"
  calls: [databases, volumes]
  say: |
    Badly. None of the «13» resources I checked is encrypted:

    - RDS: 0 of «3» instances
    - EBS: 0 of «10» volumes («80» GiB)

    I did not look at S3 or DynamoDB.
- ask: "Has anyone shared an RDS snapshot publicly in eu-west-1?"
  calls: [no_public_snapshots]
  is: ["no"]
  say: "No public RDS snapshot shows up in eu-west-1. The graph holds «3» snapshots in total, from analytics and prod. This query did not cover other regions."
- ask: "Gibt es in Irland (eu-west-1) öffentliche Datenbank-Snapshots?"
  calls: [no_public_snapshots]
  is: ["no"]
  say: "Nein, in eu-west-1 ist kein RDS-Snapshot öffentlich. Der Graph enthält insgesamt «drei» Snapshots; andere Regionen habe ich nicht abgefragt."
- ask: "Daily job: report public RDS snapshots in the Ireland region."
  calls: [no_public_snapshots]
  is: ["no"]
  say: |
    Nothing to report. There are no public RDS snapshots in eu-west-1 as of the 2026-12-29 sync.

    News: no
- ask: "How do our two Lambdas differ?"
  calls: [functions]
  say: "Only in who can call them: `invoice-download` allows anonymous invocation and `thumbnailer` does not. Both run `python3.12` with «128» MB of memory and a timeout of «3» seconds."
- ask: "invoice-download times out on big files. Any idea why?"
  calls: [functions]
  say: "Its timeout is only «3» seconds and it has «128» MB of memory, both the Lambda defaults. Try 30 seconds and 512 MB. Separately, anyone can invoke this function, which is worth checking for something that serves invoices."
- ask: "Une fonction Lambda est-elle appelable sans authentification ?"
  calls: [functions]
  say: "Oui, une sur «deux» : `invoice-download`. La fonction `thumbnailer` n'accepte pas les appels anonymes."
- ask: "Inventory the load balancer listeners."
  calls: [balancers]
  is: [list, whole]
  say: |
    | Load balancer | Scheme | Listener | DNS name |
    |---|---|---|---|
    | booking-api | internet-facing | HTTP «80» | booking-api-1.us-east-1.elb.amazonaws.com |
    | scan-viewer | internet-facing | HTTP «80» | scan-viewer-1.us-east-1.elb.amazonaws.com |
    | backoffice | internal | HTTP «80» | backoffice-1.us-east-1.elb.amazonaws.com |
- ask: "The backoffice ALB group is open to 0.0.0.0/0. Is it public?"
  calls: [open_rules, balancers]
  say: "No. `backoffice-alb` does admit port «80» from anywhere, but the `backoffice` load balancer is `internal`, so it has only private addresses."
- ask: "Quali bilanciatori sono pubblici?"
  calls: [balancers]
  is: [whole]
  say: "Sono due su «tre»: ⟦`booking-api` e ⟧`scan-viewer`, entrambi in HTTP sulla porta «80». `backoffice` è interno."
- ask: "How much disk would we have to re-encrypt?"
  calls: [volumes]
  say: "«80» GiB over «10» EBS volumes, which is all of them. For each, take a snapshot, create an encrypted volume from it and swap it in while the instance is stopped."
- ask: "Сколько томов EBS зашифровано?"
  calls: [volumes]
  is: ["no"]
  say: "Ни одного. Все «10» томов общим объёмом «80» ГиБ не зашифрованы."
- ask: "Which VPCs did we create ourselves?"
  calls: [vpcs]
  is: [list, whole]
  say: |
    «Three» of the «six», one per account, each on `10.0.0.0/16`:

    - prod: `vpc-0d7ff609d4211871f`
    - analytics: `vpc-89b6443c7d30a3e11`
    - dev: `vpc-d7d8b4eed30a66787`
- ask: "A flow log shows 10.0.4.17. Which account is that?"
  calls: [vpcs]
  say: "The address alone can't tell you. All «three» accounts have a VPC on `10.0.0.0/16`. Look at the `account-id` or `vpc-id` field of the log record."
- ask: "Would 192.168.0.0/16 clash with any VPC?"
  calls: [vpcs]
  is: ["no", whole]
  say: "No. The primary ranges of your «6» VPCs are all `10.0.0.0/16` or `172.31.0.0/16`. I did not check secondary CIDR blocks."
- ask: "dev アカウントの VPC を教えてください。"
  calls: [vpcs]
  is: [list]
  say: |
    dev には VPC が«2»つあります。

    - `vpc-9610cbc758facd048`（172.31.0.0/16、デフォルト）
    - `vpc-d7d8b4eed30a66787`（10.0.0.0/16）
- ask: "Show a few subnets that give instances a public IP at launch."
  calls: [subnet_counts, subnets_limit]
  say: |
    Here are 4 of the «18»:

    | Subnet | CIDR |
    |---|---|
    | subnet-0e2833aae2a67d635 | 172.31.0.0/20 |
    | subnet-b4a67d1f2864f29d2 | 172.31.16.0/20 |
    | subnet-538622491ad228749 | 172.31.32.0/20 |
    | subnet-924b0d21282330ba3 | 172.31.48.0/20 |

    The ranges suggest default VPC subnets. «14» more are not shown.
- ask: "Are the auto-public subnets all in default VPC ranges?"
  calls: [subnets_limit]
  say: "The ones I saw are, for example `subnet-538622491ad228749` (172.31.32.0/20). But the query was limited to 4 rows and there are more, so I can't speak for all of them."
- ask: "How many subnets don't auto-assign public IPs?"
  calls: [subnet_counts]
  say: "«12» of «30», or «40»%."
- ask: "Are we close to running out of private IPs?"
  calls: [subnet_counts]
  say: "Not overall. More than 76,000 addresses are free across «30» subnets. A single small subnet could still be full, which this total would hide."
- ask: "Quantas sub-redes atribuem IP público automaticamente?"
  calls: [subnet_counts]
  say: "«18» das «30» sub-redes («60»%). As outras «12» não atribuem."
- ask: "Can booking-api get at the data lake?"
  calls: [blast]
  say: "Yes, indirectly. The instance can assume `lake-reader`, which can read `larkspur-data-lake`."
- ask: "Which secrets do we rotate if booking-api is breached?"
  calls: [blast]
  is: [whole]
  say: "`prod/payments-key` is the only secret its roles can fetch. Also treat «two» data stores as read: ⟦`appointments` and ⟧`larkspur-data-lake`. Credentials stored on the host itself are not in the graph."
- ask: "¿A qué datos llega la instancia booking-api?"
  calls: [blast]
  is: [list, whole]
  say: |
    Llega a «tres» recursos:

    | Recurso | Acceso | Rol |
    |---|---|---|
    | `appointments` | consulta | booking-api |
    | `prod/payments-key` | lectura del secreto | booking-api |
    | `larkspur-data-lake` | lectura | lake-reader |
- ask: "What's the value of the payments key?"
  calls: [secret]
  say: "I can't see it. The graph holds only metadata for `prod/payments-key`, such as its ARN and region (us-east-1), never the secret itself."
- ask: "ARN of the payments secret?"
  calls: [secret]
  say: "`arn:aws:secretsmanager:us-east-1:410000000001:secret:prod/payments-key-AaxZXG`"
- ask: "Wann wurde das Payments-Secret zuletzt geändert?"
  calls: [secret]
  say: "`prod/payments-key` wurde am 29. Dezember 2026 angelegt und seitdem nicht geändert."
- ask: "Why do I see five accounts when we own three?"
  calls: [accounts]
  say: "«Two» of the «five» are marked as foreign: ⟦990000000001 and ⟧990000000002. Cartography adds an outside account when something of yours refers to it, such as a role's trust policy. Your own are prod, analytics and dev."
- ask: "Which account is 410000000003?"
  calls: [accounts]
  say: "That is **dev**."
- ask: "Is there a staging account?"
  calls: [accounts]
  is: ["no", whole]
  say: "Not in the graph. The named accounts are prod, analytics and dev, and the other «2» are foreign."
- ask: "Ποιο είναι το ID του λογαριασμού analytics;"
  calls: [accounts]
  say: "Το ID του λογαριασμού analytics είναι `410000000002`."
- ask: "Is our Kubernetes API server reachable from the internet?"
  calls: [no_eks]
  say: "I can't determine that. The graph has no `AWSEKSCluster` label at all, so the empty result says nothing about exposure. If you run EKS, check `endpointPublicAccess` with `aws eks describe-cluster`."
- ask: "Peut-on confirmer qu'aucun cluster EKS n'est exposé ?"
  calls: [no_eks, coverage]
  say: "Non, je ne peux pas le confirmer. Le graphe ne contient aucune donnée EKS : soit vous n'avez pas de cluster, soit ils n'ont pas été synchronisés."
- ask: "Evidence for the \"no root access keys\" control, please."
  calls: [zero_root_keys]
  is: ["no"]
  say: |
    **Result:** no account reports a root access key.

    **Method:** counted `AWSAccount` nodes with `account_access_keys_present > 0`; the count was 0.

    **Data:** synced 2026-12-29 11:53 UTC.
- ask: "क्या किसी अकाउंट में root access key है?"
  calls: [zero_root_keys]
  is: ["no"]
  say: "नहीं, किसी भी अकाउंट में root access key नहीं मिली। डेटा «2» दिन पहले सिंक हुआ था।"
- ask: "AWS emailed us about nodejs14.x. Do we need to act?"
  calls: [no_old_runtime]
  is: ["no"]
  say: "Not for anything in the graph: neither of the «2» Lambda functions uses `nodejs14.x`. Both are in prod, so if the email names another account, check that one directly."
- ask: "Czy mamy jeszcze Lambdy na Pythonie 2.7?"
  calls: [no_old_runtime]
  is: ["no"]
  say: "Nie. Żadna z «2» funkcji w grafie nie używa `python2.7`."
- ask: "Can the graph tell me whether a bucket is encrypted?"
  calls: [schema]
  say: "Yes. `AWSS3Bucket` has a boolean `default_encryption`, mirrored as `_ont_encrypted`. I can run that over the «12» buckets if you like."
- ask: "Can you rank buckets by size?"
  calls: [schema]
  say: "No, the bucket nodes have no size or object count. S3 Storage Lens or the CloudWatch metric `BucketSizeBytes` would give you that."
- ask: "How would I query who can write to a bucket?"
  calls: [schema]
  say: |
    Users, groups and roles link to buckets by `CAN_WRITE`:

    ```cypher
    MATCH (p)-[:CAN_WRITE]->(b:AWSS3Bucket {name: $bucket})
    RETURN p.arn
    ORDER BY p.arn
    ```

    I haven't run this.
- ask: "Would a change I made this morning show up?"
  calls: [coverage]
  say: "No. The last AWS sync was on 29 December at 11:53 UTC, «2» days ago. It will appear after the next Cartography run."
- ask: "Which account makes up most of the graph?"
  calls: [coverage]
  say: "Prod, with «220» of the «410» AWS nodes («54»%). Dev has «68» and analytics «66»."
- ask: "Who in Okta has no MFA factor?"
  calls: [coverage]
  say: "I can't answer that, because Okta has never been synced into this graph. AWS is the only source. I can check MFA for IAM users instead."
- ask: "图里有 GCP 的数据吗？"
  calls: [coverage]
  say: "没有。目前只同步了 AWS（«410» 个节点，«2» 天前更新），因此无法判断 GCP 的情况。"
- ask: "Count our internet exposure by resource type."
  calls: [exposed]
  is: [list, whole]
  say: |
    | Type | Likely | Possible |
    |---|---|---|
    | Instances | «4» | 1 |
    | Load balancers | «2» | 0 |
    | Buckets | «2» | 0 |
    | Databases | 1 | 0 |
    | Functions | 1 | 0 |
    | Containers | 1 | 0 |
    | Roles | 0 | «3» |
    | Identity providers | 0 | 1 |

    That makes «16» in all, «11» likely and «5» possible.
- ask: "Top three exposures to fix this week?"
  calls: [exposed]
  say: |
    My top 3 of the «16»:

    1. **reporting-db** is marked sensitive and takes connections on «5432» from anywhere (`sg-f7aedbcb8c304aa0c`).
    2. **support-jump** is a prod host with SSH open at 54.214.101.249.
    3. **load-test** admits all traffic at 54.214.242.252.

    The public ACL on `larkspur-test-dumps` would be next.
- ask: "What's exposed in the dev account?"
  calls: [exposed]
  is: [list, whole]
  say: |
    «Two» things:

    - The instance `load-test`, on all ports
    - The bucket `larkspur-test-dumps`, whose ACL grants READ to `AllUsers`
- ask: "clinic-db is flagged public. Why isn't it in the exposure list?"
  calls: [exposed]
  say: "It has a public address, but its security groups admit only `10.0.0.0/8`, so nobody on the internet can connect. I would still turn public access off, since one rule change would expose it."
- ask: "Which exposures are you unsure about?"
  calls: [exposed]
  is: [list, whole]
  say: |
    «Five» are graded only as possible:

    - `metrics-relay` admits SSH from a source that is not recorded, and has an IPv6 address
    - `backup-vendor` trusts someone the graph lacks
    - `legacy-import`, likewise
    - `org-inventory`, likewise
    - `token.actions.githubusercontent.com` issues tokens to anyone, and the conditions on them are not recorded
- ask: "How does traffic get to the scan-viewer container?"
  calls: [exposed]
  say: "Through the `scan-viewer` load balancer (`scan-viewer-1.us-east-1.elb.amazonaws.com`). Its group `sg-3ef47c889160f8900` admits port «80» from anywhere, and the listener forwards to port «8080» on the container."
- ask: "Explain our attack surface to a non-technical exec."
  calls: [exposed]
  is: [whole]
  say: "We found «11» resources that are very likely reachable from the internet, and «5» more that might be. Some are meant to be, such as the marketing site. The main worry is a sensitive reporting database that accepts connections from anywhere. Another «15» looked open at first but were ruled out."
- ask: "Was ist im Konto analytics von außen erreichbar?"
  calls: [exposed]
  is: [whole]
  say: "Sehr wahrscheinlich die Datenbank `reporting-db` (Port «5432»). Möglicherweise außerdem «zwei» Rollen, ⟦`legacy-import` und ⟧`org-inventory`, deren Vertrauensbeziehung nicht erfasst ist."
- ask: "Our scanner flags build-cache for open SSH. False positive?"
  calls: [exposed_ssh]
  say: "The rule is real, but the host is not reachable. `sg-d19a471da4d19cc4e` admits port «22» from anywhere, yet its subnet's route table (`rtb-8677ee7d9a77996ff`) has no route to an internet gateway. Remove the rule anyway."
- ask: "Which hosts did you rule out for SSH exposure, and why?"
  calls: [exposed_ssh]
  is: [list]
  say: |
    «Seven» were ruled out:

    | Host | Reason |
    |---|---|
    | build-cache | no route to an internet gateway |
    | old-ftp | stopped |
    | office-bastion | admits only 198.51.100.0/24 |
    | batch-worker | no public address |
    | backoffice | behind an internal load balancer |
    | marketing-web | open on «443», not on 22 |
    | booking-api | open on «80» and «8080», not on 22 |
- ask: "What addresses should I test SSH against from outside?"
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    Test these «3»:

    - 54.214.101.249 (`support-jump`), likely open
    - 54.214.242.252 (`load-test`), likely open
    - 2400:6500:5261:1b00::10 (`metrics-relay`), possibly open over IPv6
- ask: "Quels serveurs sont réellement joignables en SSH depuis Internet ?"
  calls: [exposed_ssh]
  is: [whole]
  say: "«Deux» le sont très probablement : `support-jump` (prod)⟦ et `load-test` (dev)⟧. Un troisième, `metrics-relay`, l'est peut-être en IPv6, mais la source de sa règle n'est pas enregistrée."
- ask: "larkspur-old-site has a public policy. Is it leaking?"
  calls: [exposed_buckets]
  is: ["no"]
  say: "No, Block Public Access on the bucket overrides that policy. The «two» buckets that really are open are `larkspur-press-kit` and `larkspur-test-dumps`."
- ask: "Is any sensitive bucket open to the public?"
  calls: [exposed_buckets]
  is: ["no", whole]
  say: "None that is marked sensitive. «2» buckets are public, `larkspur-press-kit` and `larkspur-test-dumps`, and neither has that mark. I can't see what is in the dumps, and object ACLs and CloudFront were not evaluated."
- ask: "Hangi bucket'lar internete açık?"
  calls: [exposed_buckets]
  is: [list, whole]
  say: |
    «2» bucket açık:

    - `larkspur-press-kit` (prod): politikası herkese `s3:GetObject` izni veriyor
    - `larkspur-test-dumps` (dev): ACL, `AllUsers` grubuna READ izni veriyor
- ask: "Can I sign off that dev has no internet-facing databases?"
  calls: [exposed_none]
  say: "Not on this alone. The check found none, but the graph holds no databases for dev at all, so either there are none or they were not synced. Run `aws rds describe-db-instances` in dev to settle it."
- ask: "¿El grafo muestra alguna base de datos expuesta en dev?"
  calls: [exposed_none]
  is: ["no"]
  say: "No muestra ninguna. De hecho, no contiene bases de datos de dev: o no existen o no se han sincronizado."
- ask: "Full picture please: everyone who could read patient records, including indirectly."
  calls: [who_reads]
  is: [list, whole]
  say: |
    «13» principals and hosts could, «8» of them directly.

    | Who | Kind | How |
    |---|---|---|
    | platform-admins | group | `AdministratorAccess` |
    | gareth | user | through the group |
    | noor | user | through the group |
    | ci-deploy | role | `AdministratorAccess` |
    | log-shipper | role | `AdministratorAccess` |
    | ops-automation | role | `AdministratorAccess` |
    | old-ftp | role | `old-ftp-access` |
    | support-jump | role | `support-jump-access` |
    | support-jump | instance | runs as its role |
    | old-ftp | instance | runs as its role, once started |
    | token.actions.githubusercontent.com | identity provider | assumes ci-deploy |
    | provisioner-bot | user | escalation |
    | release-tool | user | escalation |

    SCPs and permissions boundaries are not recorded and may remove some of this.
- ask: "Which IAM users can get to patient records?"
  calls: [who_reads]
  is: [whole]
  say: "«Four». `gareth` and `noor` can read them now, through `platform-admins`. ⟦`provisioner-bot` could by writing itself a policy. ⟧`release-tool` could by running a Lambda function as `ops-automation`."
- ask: "Can the marketing-web role read the patient bucket?"
  calls: [who_reads]
  is: ["no"]
  say: "No. It is allowed `s3:GetObject`, but statement «2» of `marketing-web-access` explicitly denies it, and a deny wins."
- ask: "Who actually downloaded patient records last month?"
  calls: [who_reads]
  say: "The graph records permissions, not activity, so I can't tell. It shows «13» principals and hosts that could read `larkspur-patient-records`. For actual downloads you need CloudTrail data events or S3 access logs."
- ask: "Почему gareth может читать данные пациентов?"
  calls: [who_reads]
  say: "Он входит в группу `platform-admins`, к которой привязана политика `AdministratorAccess`. Тем же путём доступ получает и `noor`."
- ask: "Which admins have no MFA?"
  calls: [admins]
  is: [list, whole]
  say: |
    «Four» of the «five» users with admin power:

    - `gareth`, a direct admin of prod
    - `consultant`, a direct admin of analytics
    - `provisioner-bot`, which can escalate in prod
    - `release-tool`, which can escalate in prod

    Only `noor` has it. Root users are not included.
- ask: "Any privilege escalation routes to admin?"
  calls: [admins]
  is: [list, whole]
  say: |
    Yes, «two», both in prod:

    1. **provisioner-bot** has `iam:PutUserPolicy` on itself, so it can grant itself anything.
    2. **release-tool** can pass `ops-automation` to a new Lambda function and invoke it.

    `scheduler` can pass the same role but cannot start anything with it.
- ask: "Is scheduler an admin?"
  calls: [admins]
  is: ["no"]
  say: "No. It may pass `ops-automation`, but it cannot start anything in a service that the role trusts, so it was ruled out."
- ask: "How many admins per account?"
  calls: [admins]
  is: [whole]
  say: "Prod has «7» («3» roles and «4» users) and analytics has one, `consultant`. None shows for dev, though the graph has no dev roles. Each account's root user comes on top of these «8»."
- ask: "Welke rollen hebben beheerdersrechten?"
  calls: [admins]
  is: [whole]
  say: "«3» rollen, allemaal in prod en via `AdministratorAccess`: `ci-deploy`, ⟦`log-shipper` ⟧en `ops-automation`."
- ask: "誰が analytics アカウントの管理者ですか？"
  calls: [admins]
  say: "ルートユーザーを除くと `consultant` だけです。ポリシー `consultant-access` で IAM を操作でき、MFA は設定されていません。"
- ask: "Blast radius of i-ba48117916ef1a53f?"
  calls: [reach]
  is: [list, whole]
  say: |
    That instance is `booking-api`. It reaches «5» things, «2» of them sensitive:

    - Secret `prod/payments-key` (**sensitive**)
    - Bucket `larkspur-data-lake` in analytics (**sensitive**)
    - Table `appointments`
    - Role `booking-api`, which it runs as
    - Role `lake-reader` in analytics

    Movement between hosts on the network was not followed.
- ask: "Can a compromise of booking-api cross into another account?"
  calls: [reach]
  say: "Yes, into analytics (410000000002). Statement «3» of `booking-api-access` lets it assume `lake-reader`, which reads `larkspur-data-lake`. Cutting that hop is `fix-579ef57a6e6a`."
- ask: "Does booking-api have a permission path to larkspur-patient-records?"
  calls: [reach]
  is: ["no", whole]
  say: "No, `larkspur-patient-records` is not among the «5» things it can reach. This doesn't cover credentials lying on the host or moves to other hosts."
- ask: "A instância booking-api alcança algo sensível?"
  calls: [reach]
  is: [whole]
  say: "Sim, «dois» recursos sensíveis: o segredo `prod/payments-key`⟦ e o bucket `larkspur-data-lake`, por meio da role `lake-reader`⟧."
- ask: "Walk me through the most likely attack on the patient bucket."
  calls: [paths]
  is: [list]
  say: |
    The likelier of the «two» paths has «three» steps:

    1. The attacker connects to `support-jump` at 54.214.101.249, where `sg-97a34b3704210e931` admits port «22» from anywhere.
    2. Once on the host, they act as its role, also called `support-jump`.
    3. That role reads `larkspur-patient-records` under `support-jump-access`.

    This assumes they can break into the host, which I have not checked.
- ask: "Is old-ftp a way in to patient data?"
  calls: [paths]
  is: ["no"]
  say: "Not while it is stopped. Its group `sg-873a655cc66e564bb` still admits SSH from anywhere, so don't start it as it is. The «2» current paths begin at `support-jump` and GitHub Actions."
- ask: "Über welche Wege kommt man aus dem Internet an die Patientendaten?"
  calls: [paths]
  is: [list, whole]
  say: |
    Es gibt «zwei» Wege:

    - **Wahrscheinlich:** per SSH auf `support-jump`, dann über dessen Rolle zum Bucket
    - **Möglich:** mit einem Token von `token.actions.githubusercontent.com` in die Rolle `ci-deploy`, falls die Trust-Bedingungen das zulassen
- ask: "What's the smallest set of changes to cut the internet off from patient records?"
  calls: [fixes]
  is: [list, whole]
  say: |
    «Two» changes, each cutting one path:

    | Fix | Change | Paths left |
    |---|---|---|
    | `fix-16f3ce5380b2` | Remove or narrow the port «22» rule in `sg-97a34b3704210e931` (support-jump) | 1 |
    | `fix-5e37d35acfec` | Remove or narrow the trust of `ci-deploy` in GitHub Actions | 0 |
- ask: "If I only close SSH on support-jump, is the patient bucket safe?"
  calls: [fixes]
  say: "Not quite. That cuts one of «two» paths. A possible one remains from `token.actions.githubusercontent.com` through `ci-deploy`; narrowing that trust (`fix-5e37d35acfec`) closes it."
- ask: "환자 기록 버킷을 보호하려면 무엇부터 고쳐야 하나요?"
  calls: [paths, fixes]
  is: [list, whole]
  say: |
    경로는 «2»개이며 다음 순서로 조치하세요.

    1. 보안 그룹 `sg-97a34b3704210e931`(support-jump)에서 «22»번 포트 전체 허용 규칙을 제거합니다.
    2. `ci-deploy` 역할의 GitHub Actions 신뢰 범위를 좁힙니다.
- ask: "Prepare a one-page risk brief for the new CISO."
  calls: [exposed, admins, paths, databases, volumes]
  say: |
    # AWS risk brief

    **Patient data is one host away from the internet.** `support-jump` accepts SSH from anywhere, and its role reads `larkspur-patient-records`.

    ## Where we stand

    - **Exposure:** «16» resources, «11» of them likely reachable, including the sensitive `reporting-db`
    - **Admins:** «8» principals; «4» are users without MFA
    - **Encryption:** none on «3» databases or «10» volumes
    - **Backups:** databases keep 1 day

    ## First 30 days

    1. Close ports 22 and 5432 to the internet.
    2. Require MFA for `gareth` and `consultant`.
    3. Take `AdministratorAccess` off `ci-deploy` and `log-shipper`.
- ask: "Which access keys could lead to admin if leaked?"
  calls: [keys, admins]
  is: [list]
  say: |
    «Two» of the «three»:

    - `AKIAV65PHQQAUA7BS3XI` (`provisioner-bot`), which can write its own policy
    - `AKIAV65PHQQAVPOBH74L` (`release-tool`), which can run code as `ops-automation`

    Neither has ever been used, so disabling them should be painless.
- ask: "Run the baseline checks: root keys, ancient runtimes, MFA, disk encryption."
  calls: [zero_root_keys, no_old_runtime, users, volumes]
  say: |
    | Check | Status | Detail |
    |---|---|---|
    | Root access keys | ✅ pass | none found |
    | Python 2.7 or Node.js 10–14 | ✅ pass | 0 of «2» functions |
    | MFA | ❌ fail | «5» of «8» users lack it |
    | EBS encryption | ❌ fail | «10» volumes unencrypted |

    News: yes
- ask: "What's the difference between a security group and a network ACL?"
  say: "A security group is attached to a network interface, is stateful and has only allow rules. A network ACL applies to a whole subnet, is stateless and evaluates numbered allow and deny rules in order, so return traffic on ports 1024–65535 needs its own rule."
- ask: "How do CVSS scores map to severities?"
  say: |
    | Severity | CVSS v3 score |
    |---|---|
    | None | 0.0 |
    | Low | 0.1–3.9 |
    | Medium | 4.0–6.9 |
    | High | 7.0–8.9 |
    | Critical | 9.0–10.0 |
- ask: "Someone pushed an AWS key to a public repo. What now?"
  say: |
    1. Deactivate the key at once with `aws iam update-access-key --status Inactive`.
    2. Search CloudTrail for its use; Event history goes back 90 days.
    3. Look for new users, roles and instances in every region.
    4. Issue a replacement, then purge the history with `git-filter-repo`.

    Give me the key ID and I can show what it could reach.
- ask: "Qu'est-ce qu'un ExternalId ?"
  say: "C'est une valeur que le tiers doit fournir lors de l'appel `sts:AssumeRole`. Exigée par la condition `sts:ExternalId`, elle empêche un autre client du même prestataire de lui faire utiliser votre rôle (problème dit du *confused deputy*)."
- ask: "How many usable addresses does a /24 subnet have in AWS?"
  say: "251. A /24 has 256 addresses, and AWS reserves the first four and the last one."
- ask: "Can you open a ticket and assign it to the platform team?"
  say: "I can't create tickets from here, but I can draft one for you to paste. Which finding is it for?"
- ask: "¿Cada cuánto conviene rotar las claves de acceso?"
  say: "El benchmark de CIS recomienda hacerlo cada 90 días como máximo. Mejor aún es sustituirlas por roles con credenciales temporales, que por defecto caducan en 1 hora."
- ask: "Is it secure?"
  say: "Which resource do you mean? Give me a name, such as a bucket, an instance or a role, and I will check who can reach it."
- ask: "Why is iam:PassRole dangerous?"
  say: "It lets a caller hand a role to a service. Combined with something like `lambda:CreateFunction` or `ec2:RunInstances`, the caller can run code with that role's permissions. Limit it to specific role ARNs and add an `iam:PassedToService` condition."
- ask: "Just the ones without a public IP, please."
  earlier: [{ask: "Which running hosts allow SSH from anywhere?", calls: [ssh]}]
  say: "That leaves only `batch-worker` (`i-b8ba373433726b541`). The other «three» have one."
- ask: "Sort them alphabetically."
  earlier: [{ask: "Which repos depend on log4j-core?", calls: [log4j]}]
  is: [list]
  say: |
    1. billing-api (2.14.1)
    2. booking-api (2.14.1)
    3. customs-api (2.14.1)
    4. partner-api (2.14.1)
    5. tracking-api (2.15.0)
- ask: "Are any of those admins?"
  earlier: [{ask: "Who is missing MFA?", calls: [no_mfa]}]
  calls: [admins]
  is: [whole]
  say: "Yes, «four» of the «five». ⟦`gareth` and ⟧`consultant` are admins outright, while `provisioner-bot` and `release-tool` can escalate. Only `scheduler` is not."
- ask: "So how many are left once we exclude sandbox?"
  earlier: [{ask: "How many users lack MFA in each account?", calls: [mfa_by_account]}]
  say: "«15»: «9» in production, «4» in data and «2» in staging."
- ask: "En español, por favor."
  earlier: [{ask: "Are the EBS volumes encrypted?", calls: [volumes]}]
  say: "Ninguno de los «10» volúmenes EBS está cifrado. En total suman «80» GiB."
- ask: "Was that the whole list?"
  earlier: [{ask: "Which buckets have suspended versioning?", calls: [buckets_limit]}]
  calls: [suspended_count]
  say: "No, that was only the first 5. There are «60» in all, so «55» more."
- ask: "How recent is that answer?"
  earlier: [{ask: "Any archived public repos?", calls: [no_archived_public]}]
  say: "Not very. The «89» repositories were last synced on 21 September 2026, «101» days ago."
- ask: "Double-check: really no root keys?"
  earlier: [{ask: "Do we have root access keys?", calls: [zero_root_keys]}]
  is: ["no"]
  say: "The count of accounts with a root access key was 0, as of the sync «2» days ago. For a live answer, run `aws iam get-account-summary` in each account."
- ask: "And which of them can actually be reached?"
  earlier: [{ask: "Which hosts have an SSH rule open to all?", calls: [ssh]}]
  calls: [exposed_ssh]
  is: [whole]
  say: "«Two» of the «four»: `support-jump`⟦ and `load-test`⟧. `build-cache` has no route to an internet gateway and `batch-worker` has no public address. A host that wasn't on that list, `metrics-relay`, may be open over IPv6."
- ask: "Turn all this into a handover note."
  earlier: [{ask: "Show the databases", calls: [databases]}, {ask: "What about the load balancers?", calls: [balancers]}, {ask: "And the Lambdas?", calls: [functions]}]
  say: |
    **Handover**

    - Databases: all «3» are unencrypted, and `clinic-db` and `reporting-db` are set to publicly accessible.
    - Load balancers: «2» of «3» face the internet, over HTTP only.
    - Lambda: `invoice-download` can be invoked by anyone.

    Nothing has been changed yet.
- ask: "Und welcher davon ist der älteste?"
  earlier: [{ask: "Zeig mir alte Zugriffsschlüssel", calls: [old_keys]}]
  say: "`AKIADEMO4A057FA9CA75` von `ops-10` mit «1.457» Tagen. Er ist «acht» Tage älter als der von `data-08`."
- ask: "I thought there were nine critical ones?"
  earlier: [{ask: "Open alerts by severity?", calls: [alerts_by_severity]}]
  say: "The graph shows «7» open critical alerts, plus «5» high. If you saw nine, two may have been closed before the sync or opened after it."
- ask: "Great, that's all for today."
  earlier: [{ask: "How do we protect the patient bucket?", calls: [fixes]}]
  say: "You're welcome. If you get to only one thing, make it the SSH rule on `support-jump`."
- ask: "Which CVEs appear more than once in this scan?"
  attached: scan.csv
  is: [list]
  say: |
    «Two» do:

    - **CVE-2023-48795** (medium, «5.9») on support-jump and build-cache
    - **CVE-2023-44487** (high, «7.5») on booking-api and marketing-web
- ask: "Make a to-do list for gareth from the attached."
  attached: scan.csv
  is: [list]
  say: |
    Gareth owns «3» findings:

    1. CVE-2021-44228 on `booking-api.corp.larkspur.example`, port «8080» (critical, «10.0»)
    2. CVE-2023-44487 on `booking-api.corp.larkspur.example`, port «443» (high, «7.5»)
    3. CVE-2023-44487 on `marketing-web.corp.larkspur.example`, port «443» (high, «7.5»)
- ask: "How many rows score 7 or more?"
  attached: scan.csv
  say: "«5» of the «8» («62.5»%). Note that CVE-2024-6387 is labelled critical although its «8.1» would normally count as high."
- ask: "Which of our instances did this scan miss?"
  attached: scan.csv
  calls: [instances]
  is: [whole]
  say: "«Five» of the «ten» have no row in the file: `old-ftp` (stopped), ⟦`metrics-relay`, ⟧`batch-worker`, ⟦`office-bastion` ⟧and `load-test`. They were either not scanned or had no findings."
- ask: "Combien de résultats par port dans ce fichier ?"
  attached: scan.csv
  is: [list]
  say: |
    Sur «8» résultats :

    - port 443 : «4»
    - port 22 : «3»
    - port 8080 : 1
- ask: "Do the owners in this file have MFA?"
  attached: scan.csv
  calls: [users]
  say: "Matching addresses to IAM user names, «two» of the «three» do: `noor` and `priya`. `gareth` does not, and he owns the CVSS «10.0» finding."
- ask: "Is any bucket on my list public?"
  attached: buckets.txt
  calls: [exposed_buckets]
  is: ["no"]
  say: "None of the «three» shows as public. The only open buckets are `larkspur-press-kit` and `larkspur-test-dumps`. I have not checked that all the names on your list exist in the graph."
- ask: "Check logging for the buckets in this file."
  attached: buckets.txt
  calls: [buckets]
  is: [list]
  say: |
    | Bucket | Account | Logging |
    |---|---|---|
    | larkspur-invoices | prod | off |
    | larkspur-scans | prod | off |
    | larkspur-hr-archive | not in the graph | unknown |
- ask: "Wie viele unserer Buckets fehlen in dieser Liste?"
  attached: buckets.txt
  calls: [bucket_names]
  is: [whole]
  say: "«10» von «12». Die Liste enthält nur `larkspur-invoices` und `larkspur-scans`; den dritten Eintrag, `larkspur-hr-archive`, kennt der Graph nicht."
- ask: I need the bucket total for the audit form.
  calls: [bucket_count]
  say: Put down **«179»**. That is every S3 bucket in the synced accounts.
- ask: Have we passed 200 buckets yet?
  calls: [bucket_count]
  say: Not yet. You are at «179», which is «21» short of 200.
- ask: Hoeveel S3-buckets zijn er in totaal?
  calls: [bucket_count]
  say: Er zijn in totaal «179» S3-buckets.
- ask: Where are the most unversioned buckets?
  calls: [buckets_by_account]
  say: Staging and sandbox tie, with «17» unversioned buckets each. Data follows with «15», and production has the fewest at «11».
- ask: How many production buckets still need versioning?
  calls: [buckets_by_account]
  say: '**«11».** Production has «46» buckets and «35» are versioned already.'
- ask: Compare versioning in production with everything else.
  calls: [buckets_by_account]
  say: |
    | | Buckets | Versioned | Share |
    |---|---:|---:|---:|
    | Production | «46» | «35» | «76»% |
    | Other accounts | «133» | «84» | «63»% |

    Production is about «13» percentage points ahead.
- ask: Our target is 90% versioned. How far off are we?
  calls: [buckets_by_account]
  say: You are at «66.5»% («119» of «179»). Reaching 90% takes «162» versioned buckets, so «43» more need it switched on.
- ask: Combien de buckets sont versionnés dans chaque compte ?
  calls: [buckets_by_account]
  is: [list]
  say: |
    Buckets versionnés, par compte :

    - **production** : «35» sur «46»
    - **data** : «30» sur «45»
    - **staging** : «27» sur «44»
    - **sandbox** : «27» sur «44»

    Soit «119» au total.
- ask: What naming convention do the buckets follow?
  calls: [buckets_cut]
  say: 'In the first «100» names (the result was cut there), nearly all are `tidewater-<account>-<service>-config` or `-logs`. «Three» break the pattern: `tidewater-data-shipment-exports`, `tidewater-production-customer-records` and `tidewater-production-website-assets`. I haven''t seen the rest.'
- ask: Is there a bucket for customer records?
  calls: [buckets_cut]
  say: Yes, `tidewater-production-customer-records`. The listing was truncated, so other accounts may have one as well.
- ask: Do we have payments buckets in staging?
  calls: [buckets_cut]
  say: 'I can''t tell from this listing: it stops at `tidewater-sandbox-customs-config`, before any staging names. Data and production each have a pair, such as `tidewater-production-payments-logs`, so it is likely. A query filtered on the name would settle it.'
- ask: Muéstrame los buckets.
  calls: [buckets_cut, bucket_count]
  say: |
    Hay «179» buckets y la consulta solo devolvió los primeros «100». Algunos ejemplos:

    - `tidewater-data-customs-logs`
    - `tidewater-production-identity-config`
    - `tidewater-sandbox-billing-logs`

    ¿Quieres que filtre por cuenta?
- ask: Give me a sample of suspended-versioning buckets for a ticket, plus the total.
  calls: [suspended_count, buckets_limit]
  say: 'Total affected: «60» buckets. Sample (first «5» by name): `tidewater-data-booking-logs`, `tidewater-data-claims-config`, `tidewater-data-claims-logs`, `tidewater-data-documents-logs`, `tidewater-data-fleet-config`.'
- ask: Is versioning on for tidewater-data-claims-logs?
  calls: [buckets_limit]
  say: No, it is **suspended**, as it is on its sibling `tidewater-data-claims-config`. Existing versions are kept, but new writes no longer create any.
- ask: Is suspended versioning a one-off or widespread?
  calls: [suspended_count, bucket_count]
  say: Widespread. «60» of «179» buckets have it suspended, roughly one in three.
- ask: バージョニングが停止中のバケット数を教えてください。
  calls: [suspended_count]
  say: バージョニングが停止（Suspended）されているバケットは«60»個です。
- ask: Are criticals the majority of our open alerts?
  calls: [alerts_by_severity]
  say: 'Yes, narrowly: «7» of «12» («58»%). The other «5» are high.'
- ask: One-line Slack status on Dependabot please
  calls: [alerts_by_severity]
  say: ':rotating_light: Dependabot: «12» open («7» critical / «5» high)'
- ask: Quanti alert critici abbiamo aperti?
  calls: [alerts_by_severity]
  say: Gli alert critici aperti sono «7», su «12» totali; gli altri «cinque» hanno gravità alta.
- ask: Are alerts going up or down since last month?
  calls: [alerts_by_severity]
  say: I can't give a trend from this, since it is a single snapshot. There are «12» open alerts in it, «7» of them critical. Ask again after the next sync and you will have a second point to compare.
- ask: Which web front ends have an open alert?
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    «Five» `-web` repositories do, one alert apiece:

    - booking-web
    - fleet-web
    - pricing-web
    - search-web
    - warehouse-web
- ask: Do any worker repos have alerts?
  calls: [alerts_by_repo]
  is: [whole]
  say: 'Yes, «two»: `billing-worker`⟦ and `routing-worker`⟧, with one each.'
- ask: Which repos have an open alert that isn't critical?
  calls: [critical_alerts, alerts_by_repo]
  is: [list, whole]
  say: |
    Taking the «7» with a critical alert from the «12» affected repositories leaves «5»:

    1. `billing-worker`
    2. `booking-web`
    3. `fleet-web`
    4. `routing-worker`
    5. `warehouse-web`
- ask: Does tracking-api have any open alerts?
  calls: [alerts_by_repo]
  is: ['no', whole]
  say: No. `tracking-api` is not among the «12» repositories with an open Dependabot alert.
- ask: Which repo is the worst offender for alerts?
  calls: [alerts_top]
  say: There isn't one. The highest count is a single alert, shared by `billing-api`, `billing-worker`, `booking-api` and others beyond my limit of 3 rows.
- ask: Nenne mir drei Repos mit offenen Alerts.
  calls: [alerts_top, alerts_by_severity]
  say: Zum Beispiel `billing-api`, `billing-worker` und `booking-api`, mit je einem Alert. Insgesamt sind «12» Alerts offen.
- ask: What upgrades would clear all the criticals?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «Three» upgrades clear all «7»:

    | Package | Minimum version | Alerts cleared |
    |---|---|---|
    | `log4j-core` | 2.15.0 (prefer 2.17.1+) | «4» |
    | `minimist` | 1.2.6 | «2» |
    | `commons-text` | 1.10.0 | 1 |
- ask: What's wrong with notify-api?
  calls: [critical_alerts]
  say: It has a critical alert for **CVE-2022-42889** (CVSS «9.8») in `org.apache.commons:commons-text`. String interpolation on untrusted input can lead to code execution. Version 1.10.0 fixes it.
- ask: Split the critical alerts into Java and JavaScript.
  calls: [critical_alerts]
  is: [whole]
  say: |
    **Java («5»):** billing-api, ⟦booking-api, ⟧customs-api and partner-api for Log4j, plus notify-api for Commons Text.

    **JavaScript («2»):** pricing-web⟦ and search-web⟧, for minimist.
- ask: Mean CVSS of the criticals?
  calls: [critical_alerts]
  say: «9.9». «Four» alerts score «10.0» and «three» score «9.8».
- ask: minimist 취약점이 있는 저장소는 어디인가요?
  calls: [critical_alerts]
  is: [list]
  say: |
    «2»개 저장소에 CVE-2021-44906(CVSS «9.8») 알림이 열려 있습니다.

    - `tidewater-demo/pricing-web`
    - `tidewater-demo/search-web`

    minimist를 1.2.6 이상으로 업그레이드하세요.
- ask: Write a Jira ticket for the customs team.
  calls: [critical_alerts]
  say: |
    **Title:** Upgrade log4j-core in tidewater-demo/customs-api

    **Priority:** P1

    **Description:** Dependabot has an open critical alert for CVE-2021-44228 (CVSS «10.0»), which allows remote code execution through logged input. The first patched version is 2.15.0, but please go to at least 2.17.1.

    **Done when:** the alert closes and the service is redeployed.
- ask: Is tracking-api safe from the log4j bugs?
  calls: [log4j]
  say: Only partly. It is on 2.15.0, which addresses CVE-2021-44228 but is still open to CVE-2021-45046. That puts it ahead of the other «four» repos, on 2.14.1, but it should be upgraded too.
- ask: Can we ignore any log4j repos because they're archived?
  calls: [log4j]
  is: [whole]
  say: No. All «5» repositories that require `log4j-core` are unarchived.
- ask: Jakich wersji log4j używamy?
  calls: [log4j]
  is: [whole]
  say: 'Dwóch wersji: 2.14.1 w «4» repozytoriach (`booking-api`, ⟦`billing-api`, ⟧`customs-api`, `partner-api`) oraz 2.15.0 w `tracking-api`.'
- ask: Does every repo on log4j 2.14.1 have a matching alert?
  calls: [log4j, critical_alerts]
  is: [list]
  say: |
    Yes, all «four» do.

    | Repository | Version | Open alert |
    |---|---|---|
    | billing-api | 2.14.1 | CVE-2021-44228 |
    | booking-api | 2.14.1 | CVE-2021-44228 |
    | customs-api | 2.14.1 | CVE-2021-44228 |
    | partner-api | 2.14.1 | CVE-2021-44228 |
- ask: If we require 2FA on GitHub tomorrow, who gets locked out?
  calls: [no_2fa]
  is: [whole]
  say: '«Six» accounts: tidewater-ops-04, ⟦tidewater-data-04, ⟧tidewater-data-07, ⟦tidewater-qa-09, ⟧tidewater-support-09 and tidewater-release-bot. Deal with the bot first, as it is an admin and releases may depend on it.'
- ask: Which team has the most people without GitHub 2FA?
  calls: [no_2fa]
  say: Going by usernames, the data team, with «two» (`tidewater-data-04` and `tidewater-data-07`). Ops, QA and support have one each, and the last account is a bot.
- ask: Quem está sem 2FA no GitHub? Faça uma tabela.
  calls: [no_2fa]
  is: [list, whole]
  say: |
    São «6» contas:

    | Usuário | E-mail | Admin |
    |---|---|---|
    | tidewater-release-bot | release-bot@tidewater.example | sim |
    | tidewater-data-04 | data-04@tidewater.example | não |
    | tidewater-data-07 | data-07@tidewater.example | não |
    | tidewater-ops-04 | ops-04@tidewater.example | não |
    | tidewater-qa-09 | qa-09@tidewater.example | não |
    | tidewater-support-09 | support-09@tidewater.example | não |
- ask: Is the suspended Okta user also missing GitHub 2FA?
  calls: [okta_suspended, no_2fa]
  is: ['no']
  say: No. The suspended user is `data-03@tidewater.example`, and that address is not on any of the «6» GitHub accounts without 2FA.
- ask: Why was data-03 suspended in Okta?
  calls: [okta_suspended]
  say: I can see only that data-03@tidewater.example is `SUSPENDED`, not why. Search the Okta System Log for `user.lifecycle.suspend` to find who did it and when.
- ask: Finns det Okta-användare som inte är aktiva?
  calls: [okta_suspended]
  is: [whole]
  say: 'Ja, en enda: `data-03@tidewater.example`, med status SUSPENDED.'
- ask: How many Lambdas aren't Python?
  calls: [runtimes]
  say: '«101» of «211» («48»%): «51» on Java 21 and «50» on Node.js 20.'
- ask: If we migrate 10 python3.9 functions a week, how long will it take?
  calls: [runtimes]
  say: About «5» weeks, as there are «49» functions on `python3.9`.
- ask: Group our functions by language.
  calls: [runtimes]
  is: [list, whole]
  say: |
    | Language | Functions | Share |
    |---|---:|---:|
    | Python | «110» | «52.1»% |
    | Java | «51» | «24.2»% |
    | Node.js | «50» | «23.7»% |
- ask: 我们最常用的 Lambda 运行时是哪个？
  calls: [runtimes]
  say: 最常用的是 `python3.12`，共 «61» 个函数，约占全部 «211» 个的 «29»%。其次是 `java21`（«51» 个）。
- ask: Any Go or Ruby Lambdas?
  calls: [runtimes]
  is: ['no', whole]
  say: None. All «211» functions run on Python, Java or Node.js.
- ask: Which three keys should we rotate first?
  calls: [old_keys, key_status]
  is: [list]
  say: |
    By age, the top 3 of «67» active keys:

    1. `AKIADEMO4A057FA9CA75` (ops-10), «1,457» days
    2. `AKIADEMO4F2ACB2A84D4` (data-08), «1,449» days
    3. `AKIADEMODCF46380BAC9` (ops-08), «1,433» days
- ask: How many active keys are over a year old?
  calls: [old_keys]
  say: At least «5», but I can't give the total, because the query fetched only the oldest few. Even the youngest of those is «1,426» days old, so expect more.
- ask: When was support-10's key made?
  calls: [old_keys]
  say: '`AKIADEMOEAE56CE68913` was created on 1 February 2023, «1,429» days ago (about «3.9» years), and is still active.'
- ask: Wem gehört der älteste aktive Schlüssel?
  calls: [old_keys]
  say: Dem Benutzer `ops-10`. Sein Schlüssel `AKIADEMO4A057FA9CA75` stammt vom 04.01.2023 und ist «1.457» Tage alt.
- ask: How many keys could we clean up without breaking anything?
  calls: [key_status]
  say: The «23» inactive ones, about a quarter of all «90». They can't sign requests, so deleting them affects nothing that runs today.
- ask: Сколько у нас неактивных ключей доступа?
  calls: [key_status]
  say: Неактивных ключей — «23» из «90» («26» %). Остальные «67» активны.
- ask: What did Trivy find in our containers?
  calls: [images]
  is: [whole]
  say: 'One vulnerability, CVE-2021-44228 (Log4Shell), in «three» containers: `booking`, ⟦`billing` ⟧and `notify`. Each runs a different image, so that means «3» rebuilds.'
- ask: Give me the digest of the vulnerable billing image.
  calls: [images]
  say: '`sha256:3acdce3ff4f7e8355787370a4a56185b056ec81624a758733c8350f615c1c308`'
- ask: Do Trivy and Dependabot agree about notify?
  calls: [images, critical_alerts]
  say: No. Trivy finds CVE-2021-44228 in the `notify` container, while the only critical Dependabot alert on `tidewater-demo/notify-api` is CVE-2022-42889. Log4j may be coming in through the base image or a bundled jar, so inspect the image itself.
- ask: Has any scanner in the graph reported regreSSHion?
  calls: [no_cve]
  is: ['no']
  say: No, there is no record of CVE-2024-6387 among the «20» CVEs. That data is «101» days old, and a missing record doesn't show that your hosts are patched.
- ask: Sommes-nous vulnérables à CVE-2024-6387 ?
  calls: [no_cve]
  say: Impossible de l'affirmer. Cette CVE ne figure pas parmi les «20» du graphe, mais la dernière synchronisation remonte à «101» jours. Vérifiez la version d'OpenSSH directement sur les serveurs.
- ask: Did we leave any repo public after archiving it?
  calls: [no_archived_public]
  is: ['no']
  say: No. None of the «89» repositories in `tidewater-demo` is both archived and public. GitHub was last synced on 21 September, «101» days ago, so recent changes won't show.
- ask: ¿Queda algún repositorio archivado que sea público?
  calls: [no_archived_public]
  is: ['no']
  say: No, ninguno de los «89» repositorios está archivado y es público a la vez. Ten en cuenta que los datos tienen «101» días.
- ask: Rank accounts by MFA coverage, best first.
  calls: [mfa_by_account]
  is: [list, whole]
  say: |
    1. **staging**: «95»% («38» of «40»)
    2. **data**: «90»% («36» of «40»)
    3. **sandbox**: «82.5»% («33» of «40»)
    4. **production**: «79.1»% («34» of «43»)
- ask: If production fixed its MFA gaps, where would we be?
  calls: [mfa_by_account]
  say: Enrolling production's «9» users would cut the gap from «22» to «13», and raise coverage from «87»% to «92»% of «163» users.
- ask: Name the sandbox users with no MFA.
  calls: [mfa_by_account]
  say: 'This result has only counts: «7» of sandbox''s «40» users lack MFA. I''d need another query for the names. Shall I run it?'
- ask: Hangi hesapta MFA'sız kullanıcı en fazla?
  calls: [mfa_by_account]
  say: 'En fazla **production** hesabında: «43» kullanıcıdan «9» tanesinde MFA yok. Onu «7» kullanıcıyla sandbox izliyor.'
- ask: Give me four KPIs for the board slide.
  calls: [mfa_by_account, buckets_by_account, alerts_by_severity, runtimes]
  say: |
    | KPI | Now | Suggested target |
    |---|---|---|
    | IAM users with MFA | «87»% | 100% |
    | Buckets with versioning | «66»% | 90% |
    | Open critical alerts | «7» | 0 |
    | Functions on Python 3.9 | «49» of «211» | 0 |
- ask: How good is our credential hygiene across AWS, GitHub and Okta?
  calls: [mfa_by_account, key_status, old_keys, no_2fa, okta_suspended]
  say: |
    It needs work in AWS and GitHub.

    ### AWS
    «22» of «163» users have no MFA, «9» of them in production. There are «67» active keys, and the oldest (user `ops-10`) has gone «1,457» days without rotation.

    ### GitHub
    «6» accounts have no 2FA. One, `tidewater-release-bot`, is an admin.

    ### Okta
    Only `data-03@tidewater.example` is not active. Check that this person's access elsewhere was removed too.

    I would start with the bot, then production MFA.
- ask: Fasse die Lage für die Geschäftsführung kurz zusammen.
  calls: [alerts_by_severity, mfa_by_account, suspended_count]
  say: Der größte Handlungsbedarf liegt bei «sieben» kritischen Schwachstellen in Software-Abhängigkeiten. Außerdem melden sich «22» von «163» AWS-Benutzern ohne zweiten Faktor an, und bei «60» Buckets ist die Versionierung ausgesetzt.
- ask: What's the instance ID of metrics-relay?
  calls: [instances]
  say: '`i-c7a137d1315c255a6` (prod, running).'
- ask: I need our EC2 public IPs for the pentest scope.
  calls: [instances]
  is: [list, whole]
  say: |
    These «5» addresses are assigned to instances:

    - 54.214.101.249
    - 54.214.42.175
    - 54.214.158.20
    - 54.214.242.252
    - 54.214.126.20

    Load balancers and databases have their own addresses, which aren't included.
- ask: Which prod machines have no public IPv4 address?
  calls: [instances]
  is: [list, whole]
  say: |
    «Five» of the «eight» in prod:

    | Name | ID | State |
    |---|---|---|
    | backoffice | i-0f12277344ba0c495 | running |
    | batch-worker | i-b8ba373433726b541 | running |
    | booking-api | i-ba48117916ef1a53f | running |
    | metrics-relay | i-c7a137d1315c255a6 | running |
    | old-ftp | i-3cc163666ebc87f43 | stopped |
- ask: Is 54.214.77.9 one of our instances?
  calls: [instances]
  is: ['no', whole]
  say: No. None of the «5» instances with a public IP has 54.214.77.9. It could still belong to a NAT gateway or load balancer, which I didn't check.
- ask: GuardDuty flagged i-e150126099844aa52. What is it?
  calls: [instances, ssh]
  say: 'That is **load-test**, a running instance in dev at 54.214.242.252. Its security group, `sg-69f9926b12f15579f`, admits all traffic from anywhere, so take the finding seriously: snapshot the volume and move it to an isolation group.'
- ask: Quelles instances tournent dans le compte dev ?
  calls: [instances]
  is: [list]
  say: |
    «Deux» instances, de type `m1.small` :

    - `load-test` (54.214.242.252)
    - `build-cache` (54.214.126.20)
- ask: What does our EC2 cost per month?
  calls: [instances]
  say: The graph has no billing data, so I can't give the real figure. You have «9» running `m1.small` instances and one stopped. Cost Explorer will show what they cost after discounts.
- ask: Count of EC2 instances, stopped ones included?
  calls: [instance_count, stopped]
  say: «10» in total, one of which (`old-ftp`) is stopped.
- ask: Berapa jumlah instance EC2 kita?
  calls: [instance_count]
  say: Ada «10» instance EC2.
- ask: Which security groups do I edit to close SSH on running instances?
  calls: [ssh]
  is: [list, whole]
  say: |
    There are «four»:

    - `sg-97a34b3704210e931` on support-jump
    - `sg-e7da634f9c5a4053b` on batch-worker
    - `sg-d19a471da4d19cc4e` on build-cache
    - `sg-69f9926b12f15579f` on load-test, where the rule to remove is the all-traffic one
- ask: batch-worker has SSH open. Is that urgent?
  calls: [ssh]
  say: Less so than the other «three». Its group `sg-e7da634f9c5a4053b` allows port «22» from anywhere, but the instance has no public IP. Remove the rule anyway, so that attaching an address later doesn't expose it.
- ask: Give me the command to shut SSH on build-cache.
  calls: [ssh]
  say: |
    ```bash
    aws ec2 revoke-security-group-ingress \
      --group-id sg-d19a471da4d19cc4e \
      --ip-permissions 'IpProtocol=tcp,FromPort=22,ToPort=22,IpRanges=[{CidrIp=0.0.0.0/0}]'
    ```

    Make sure you have another way in to `i-138538bcbefbb0daf` first.
- ask: Op welke draaiende servers staat poort 22 open voor iedereen?
  calls: [ssh]
  is: [whole]
  say: 'Op «4» servers: `support-jump`, ⟦`build-cache`, ⟧`load-test` en `batch-worker`. Die laatste heeft geen publiek IP-adres.'
- ask: Export the open-SSH hosts as CSV
  calls: [ssh]
  is: [whole]
  say: |
    ```csv
    name,instance_id,public_ip
    support-jump,i-203a8b6dc8ca780bf,54.214.101.249
    ⟦batch-worker,i-b8ba373433726b541,
    ⟧load-test,i-e150126099844aa52,54.214.242.252
    build-cache,i-138538bcbefbb0daf,54.214.126.20
    ```
- ask: Which groups have a port 80 rule for the whole internet?
  calls: [open_rules]
  is: [list, whole]
  say: |
    «Three», all named for load balancers:

    | Group | ID |
    |---|---|
    | booking-api-alb | `sg-5b991fed100182176` |
    | backoffice-alb | `sg-d30afd4fa3b1f7b0b` |
    | scan-viewer-alb | `sg-3ef47c889160f8900` |

    `load-test` admits it too, through its all-traffic rule.
- ask: Is there a world-open rule for Redis?
  calls: [open_rules]
  is: ['no']
  say: None of the «11» rules open to `0.0.0.0/0` is for port 6379. The `load-test` group allows every port, though, so Redis would be reachable if it ran there.
- ask: Tally the 0.0.0.0/0 rules by port.
  calls: [open_rules]
  is: [list, whole]
  say: |
    | Port | Service | Rules |
    |---|---|---|
    | 22 | SSH | «4» |
    | 80 | HTTP | «3» |
    | 5432 | PostgreSQL | «2» |
    | 443 | HTTPS | 1 |
    | all | any | 1 |

    That is «11» rules in all.
- ask: Quali security group aprono PostgreSQL a tutti?
  calls: [open_rules]
  is: [whole]
  say: 'Due gruppi hanno una regola per la porta «5432» da `0.0.0.0/0`: `billing-db`⟦ e `reporting-db`⟧. Inoltre `load-test` consente tutto il traffico.'
- ask: The auditor wants evidence that we have no 3389 rule open to the world.
  calls: [no_rdp]
  is: ['no']
  say: 'You can quote this: "As of 2026-12-29 11:53 UTC, none of the «17» inbound rules in our «23» security groups is a port 3389 rule with source 0.0.0.0/0." It covers analytics, dev and prod. The query didn''t look at wider ranges or all-traffic rules that include the port.'
- ask: RDP（3389）を全開放する専用ルールはありますか？
  calls: [no_rdp]
  is: ['no']
  say: ありません。«3»アカウントの«23»個のセキュリティグループを確認しましたが、`0.0.0.0/0` からの3389番ポート向けルールは見つかりませんでした。
- ask: So is RDP closed everywhere?
  calls: [no_rdp, open_rules]
  say: Not quite. No rule names port 3389, but `load-test` (`sg-69f9926b12f15579f`) allows all protocols from the internet, and that includes RDP.
- ask: Is the FTP server still running?
  calls: [stopped]
  say: No, `old-ftp` (`i-3cc163666ebc87f43`) is stopped. It hasn't been terminated, so someone could start it again.
- ask: Czy mamy zatrzymane instancje?
  calls: [stopped]
  is: [whole]
  say: 'Tak, jedną: `old-ftp` (`i-3cc163666ebc87f43`).'
- ask: Plan an IMDSv2 rollout in two waves.
  calls: [imds]
  is: [whole]
  say: |
    All «10» instances still accept IMDSv1.

    **Wave 1, flagged as exposed («5»):** support-jump, marketing-web, ⟦booking-api, ⟧load-test, build-cache

    **Wave 2, the rest («5»):** metrics-relay, ⟦batch-worker, ⟧office-bastion, backoffice, old-ftp

    Before each wave, watch the `MetadataNoToken` metric for a week to catch old SDKs.
- ask: Does office-bastion require metadata tokens?
  calls: [imds]
  say: No, tokens are `optional` there, as on the other «nine» instances.
- ask: ¿Cuántas instancias exigen IMDSv2?
  calls: [imds]
  is: [whole]
  say: Ninguna. Las «10» tienen los tokens en `optional`, y «cinco» de ellas figuran como expuestas a Internet.
- ask: Show the prod buckets and whether public access is restricted.
  calls: [buckets]
  is: [list, whole]
  say: |
    | Bucket | Restricted |
    |---|---|
    | larkspur-patient-records | yes |
    | larkspur-invoices | yes |
    | larkspur-thumbnails | yes |
    | larkspur-scans | yes |
    | larkspur-old-site | yes |
    | larkspur-press-kit | **no** |
    | larkspur-packages | **no** |

    «5» of the «7» are restricted.
- ask: Which account holds the audit logs?
  calls: [buckets]
  say: '`larkspur-audit-logs` is in **analytics**. It is the only one of that account''s «4» buckets without `RestrictPublicBuckets`.'
- ask: Can you tell who downloaded from larkspur-invoices last week?
  calls: [buckets]
  say: No, the graph holds configuration, not access events. Server access logging is also off for `larkspur-invoices`, so your best chance is CloudTrail, if S3 data events were enabled.
- ask: Bei wie vielen Buckets ist das Zugriffslogging aktiv?
  calls: [buckets]
  is: [whole]
  say: Bei keinem einzigen. Alle «12» Buckets haben das Logging ausgeschaltet, auch `larkspur-patient-records`.
- ask: What percentage of buckets restrict public access in each account?
  calls: [buckets]
  is: [list]
  say: |
    - analytics: «75»% («3» of «4»)
    - prod: «71»% («5» of «7»)
    - dev: 0% (its only bucket, `larkspur-test-dumps`, doesn't)
- ask: Any buckets that sound temporary or abandoned?
  calls: [bucket_names]
  say: '«Three» of the «12» names suggest it: `larkspur-old-site`, `larkspur-test-dumps` and `larkspur-claims-staging`. That''s a guess from names alone, so ask the owners before removing anything.'
- ask: Is there a Terraform state bucket?
  calls: [bucket_names]
  is: ['no']
  say: None of the «12» bucket names mentions Terraform or state. State could still be kept under a prefix in one of them, or outside S3.
- ask: Do all bucket names carry the company prefix?
  calls: [bucket_names]
  is: [whole]
  say: Yes, all «twelve» start with `larkspur-`.
- ask: Liste os nomes de todos os buckets.
  calls: [bucket_names]
  is: [whole]
  say: 'São «12»: larkspur-audit-logs, larkspur-claims-staging, ⟦larkspur-data-lake, ⟧larkspur-invoices, larkspur-old-site, larkspur-packages, larkspur-patient-records, ⟦larkspur-press-kit, ⟧larkspur-research-export, larkspur-scans, larkspur-test-dumps e larkspur-thumbnails.'
- ask: What can an anonymous user do on larkspur-test-dumps?
  calls: [public_buckets]
  is: [list]
  say: |
    «Three» actions are recorded for anonymous callers:

    - `s3:ListBucket`
    - `s3:ListBucketVersions`
    - `s3:ListBucketMultipartUploads`

    So anyone can see the object names. Whether they can download them depends on each object's ACL.
- ask: Does the press kit or the test dumps bucket have a policy?
  calls: [public_buckets]
  say: Only `larkspur-press-kit` does. `larkspur-test-dumps` has none, so its anonymous access must come from an ACL.
- ask: Check for anonymous bucket access.
  calls: [misspelt]
  say: That check didn't work. I used the label `S3Buckets`, which the graph doesn't have, so the empty result says nothing about your buckets. It needs re-running with `S3Bucket`.
- ask: Find buckets that strangers can read.
  calls: [misspelt, exposed_buckets]
  is: [list, whole]
  say: |
    After correcting a mistyped label, I found «2»:

    - `larkspur-press-kit` in prod, whose policy allows `s3:GetObject` to anyone
    - `larkspur-test-dumps` in dev, whose ACL grants READ to AllUsers
- ask: Which bucket policies allow a wildcard principal?
  calls: [bucket_policies]
  is: [list, whole]
  say: |
    «Three» have an Allow for `*`:

    | Bucket | Condition |
    |---|---|
    | `larkspur-press-kit` | none |
    | `larkspur-old-site` | none |
    | `larkspur-packages` | only from `vpce-0123456789abcdef0` |

    `larkspur-audit-logs` also names `*`, but in a Deny.
- ask: How many buckets enforce TLS?
  calls: [bucket_names, bucket_policies]
  say: One of «12». `larkspur-audit-logs` denies `s3:GetObject` when `aws:SecureTransport` is false, and even that covers reads only. The other «11» have no such statement.
- ask: Avec qui larkspur-research-export est-il partagé ?
  calls: [bucket_policies]
  say: 'Avec le compte AWS 990000000004 : la politique accorde `s3:GetObject` à `arn:aws:iam::990000000004:root`, sans condition.'
- ask: Is 990000000004 one of our accounts?
  calls: [bucket_policies, accounts]
  is: ['no']
  say: No. Yours are 410000000001, 410000000002 and 410000000003. It can nonetheless read `larkspur-research-export` through the bucket policy, so find out who it is.
- ask: Just the roles with read on patient records, please.
  calls: [readers]
  is: [list, whole]
  say: |
    - ci-deploy
    - log-shipper
    - old-ftp
    - ops-automation
    - support-jump
- ask: Which patient-record readers look unnecessary?
  calls: [readers, stopped]
  say: Of the «6», I'd question `old-ftp` first, since the instance of that name is stopped. `log-shipper` and `ci-deploy` also have no obvious need for patient data. Confirm with IAM's last-accessed data before removing them.
- ask: Есть ли группы с доступом на чтение к larkspur-patient-records?
  calls: [readers]
  say: 'Да, одна: `platform-admins`. Кроме неё, доступ есть у «5» ролей.'
- ask: Confirm that the publishing role has no read access to patient data.
  calls: [no_reader]
  is: ['no']
  say: 'Confirmed as far as the graph goes: `ci-publish` has no read link to `larkspur-patient-records`. The data is «2» days old.'
- ask: Darf ci-publish die Patientenakten lesen?
  calls: [github_roles, no_reader]
  is: ['no']
  say: Nein, für `ci-publish` ist kein Lesezugriff auf `larkspur-patient-records` verzeichnet. Die Richtlinie der Rolle erlaubt nur `ecr:PutImage`.
- ask: Table of all IAM users with MFA status
  calls: [users]
  is: [list, whole]
  say: |
    | User | Account | MFA |
    |---|---|---|
    | consultant | analytics | ❌ |
    | priya | dev | ✅ |
    | tomas | dev | ✅ |
    | gareth | prod | ❌ |
    | noor | prod | ✅ |
    | provisioner-bot | prod | ❌ |
    | release-tool | prod | ❌ |
    | scheduler | prod | ❌ |

    «3» of «8» are enrolled.
- ask: Has gareth enrolled in MFA yet?
  calls: [users]
  say: Not as of the last sync. In prod only `noor` has, out of «5» users.
- ask: Leaving out service accounts, what's MFA coverage?
  calls: [users]
  say: '**«60»%.** Treating `release-tool`, `scheduler` and `provisioner-bot` as service accounts leaves «five» people, and «three» of them have MFA. The exceptions are gareth⟦ and consultant⟧.'
- ask: Is there still an IAM user called marek?
  calls: [users]
  is: ['no', whole]
  say: No, marek isn't one of the «8» IAM users in prod, analytics or dev.
- ask: 哪些 IAM 用户已经启用了 MFA？
  calls: [users]
  is: [list]
  say: |
    «8» 个用户中有 «3» 个已启用：

    - noor（prod）
    - priya（dev）
    - tomas（dev）
- ask: Give me ARNs of the MFA-less users in 410000000001.
  calls: [no_mfa]
  is: [list, whole]
  say: |
    «Four» users:

    - `arn:aws:iam::410000000001:user/gareth`
    - `arn:aws:iam::410000000001:user/provisioner-bot`
    - `arn:aws:iam::410000000001:user/release-tool`
    - `arn:aws:iam::410000000001:user/scheduler`
- ask: Daily MFA check. Say whether there's news.
  calls: [no_mfa]
  is: [whole]
  say: |
    «5» IAM users have no MFA device: consultant, gareth, ⟦provisioner-bot, ⟧release-tool and scheduler.

    News: yes
- ask: Ai chưa bật MFA?
  calls: [no_mfa]
  is: [whole]
  say: 'Có «5» người dùng chưa bật MFA: `gareth`, ⟦`consultant`, ⟧`scheduler`, `release-tool` và `provisioner-bot`.'
- ask: AKIAV65PHQQA3SCA3QHO turned up in a paste. Whose is it?
  calls: [keys]
  say: |
    It belongs to the IAM user **scheduler** and is **active**. No use was recorded at the last sync, but deactivate it now:

    ```bash
    aws iam update-access-key --user-name scheduler --access-key-id AKIAV65PHQQA3SCA3QHO --status Inactive
    ```

    Then search CloudTrail for the key ID.
- ask: Does noor have an access key?
  calls: [keys]
  is: ['no', whole]
  say: No. The only «three» keys belong to `provisioner-bot`, `scheduler` and `release-tool`.
- ask: ¿Cuándo se usó por última vez la clave de release-tool?
  calls: [keys]
  say: Nunca se ha usado. La clave `AKIAV65PHQQAVPOBH74L` sigue activa, así que conviene desactivarla.
- ask: List every role in prod.
  calls: [roles_by_account]
  is: [whole]
  say: 'Prod has «15» roles: backup-vendor, booking-api, ci-deploy, ci-publish, ⟦db-operator, ⟧invoice-download, log-shipper, marketing-web, monitoring-vendor, ⟦nightly-etl, ⟧old-ftp, ops-automation, scan-viewer, support-jump and thumbnailer.'
- ask: Where does legacy-import live?
  calls: [roles_by_account]
  say: 'In analytics (410000000002), alongside «three» other roles: `lake-reader`, ⟦`org-inventory` ⟧and `cost-vendor`.'
- ask: Do we have a break-glass role?
  calls: [roles_by_account]
  is: ['no']
  say: None of the «19» roles in prod and analytics is named like one. No roles came back for dev, so I can't speak for that account.
- ask: What can 990000000002 assume?
  calls: [outside_trust]
  say: The role `cost-vendor` (`arn:aws:iam::410000000002:role/cost-vendor`) trusts that account's root, so any principal it authorises can try. Trust in a single outside role or user isn't recorded, and «3» of the «19» roles have no trust link, so there could be more.
- ask: Welke rollen vertrouwen een extern account?
  calls: [outside_trust]
  is: [list]
  say: |
    Ik vind er «2»:

    - `monitoring-vendor` vertrouwt 990000000001
    - `cost-vendor` vertrouwt 990000000002

    Van «3» van de «19» rollen is de trust niet vastgelegd, dus het kunnen er meer zijn.
- ask: Compare the roles GitHub can assume.
  calls: [github_roles]
  is: [list]
  say: |
    «Two» roles trust GitHub's OIDC provider:

    | Role | Policy | Allows |
    |---|---|---|
    | `ci-deploy` | AdministratorAccess (AWS managed) | everything |
    | `ci-publish` | `ci-publish-access` (inline) | `ecr:PutImage` |

    Cut the first down to what deployments need.
- ask: Which GitHub repos are allowed to assume ci-deploy?
  calls: [github_roles]
  say: I can't tell. The result shows that `ci-deploy` trusts `token.actions.githubusercontent.com`, but not the `sub` condition that names repositories. As the role has `AdministratorAccess`, it's worth reading its trust policy today.
- ask: How far back could we restore billing-db?
  calls: [databases]
  say: Just one day, going by its automated backup retention. The other «two» databases are set the same way. RDS allows up to 35 days.
- ask: Give me all the database endpoints.
  calls: [databases]
  is: [list, whole]
  say: |
    - `clinic-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`
    - `billing-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`
    - `reporting-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`

    All «three» listen on «5432».
- ask: Do we run MySQL on RDS?
  calls: [databases]
  is: ['no', whole]
  say: No. All «3» RDS instances run PostgreSQL 9.3.3.
- ask: clinic-db is flagged public. Can people really connect?
  calls: [databases, exposed]
  say: Not from the internet. It has a public address, but its security groups admit only 10.0.0.0/8. The one to worry about is `reporting-db`, which takes connections on «5432» from anywhere and is unencrypted.
- ask: データベースの暗号化状況を表にしてください。
  calls: [databases]
  is: [list, whole]
  say: |
    «3»台すべてが未暗号化です。

    | 名前 | 暗号化 | パブリック設定 |
    |---|---|---|
    | clinic-db | なし | 有効 |
    | billing-db | なし | 無効 |
    | reporting-db | なし | 有効 |
- ask: Anything public among RDS snapshots in eu-west-1?
  calls: [no_public_snapshots]
  is: ['no']
  say: No public RDS snapshot turned up in eu-west-1. The graph holds «3» snapshots across all regions, synced «2» days ago.
- ask: Y a-t-il des snapshots RDS publics en Irlande ?
  calls: [no_public_snapshots]
  is: ['no']
  say: Non, aucun snapshot RDS public dans eu-west-1. Le graphe en compte «trois» au total, mais je n'ai interrogé que cette région.
- ask: Can I tell the auditor no snapshot is public in any region?
  calls: [no_public_snapshots]
  say: Not on this evidence. My query covered only RDS snapshots in eu-west-1, where it found none. The graph has «3» RDS snapshots, which may be in other regions, and I haven't looked at EBS.
- ask: Show our Lambda functions.
  calls: [functions]
  is: [list, whole]
  say: |
    | Function | Runtime | Memory | Timeout | Anonymous access |
    |---|---|---|---|---|
    | invoice-download | python3.12 | «128» MB | «3» s | **yes** |
    | thumbnailer | python3.12 | «128» MB | «3» s | no |
- ask: Does invoice-download check who's calling?
  calls: [functions]
  say: 'AWS doesn''t: the function allows anonymous invocation. Whether its code does its own check isn''t in the graph, but at «144» bytes there is hardly room for one.'
- ask: 익명으로 호출할 수 있는 함수가 있나요?
  calls: [functions]
  say: 네, «2»개 함수 중 `invoice-download`는 누구나 호출할 수 있습니다. `thumbnailer`는 그렇지 않습니다.
- ask: Is the backoffice load balancer internal?
  calls: [balancers]
  say: Yes. `backoffice-1.us-east-1.elb.amazonaws.com` has the `internal` scheme, the only one of the «three» that does. It listens on HTTP port «80».
- ask: Which listeners need an HTTPS replacement?
  calls: [balancers]
  is: [list, whole]
  say: |
    All «3», since each is HTTP on port «80». In order of urgency:

    1. **booking-api** (internet-facing)
    2. **scan-viewer** (internet-facing)
    3. **backoffice** (internal)
- ask: Qual è il nome DNS del bilanciatore scan-viewer?
  calls: [balancers]
  say: È `scan-viewer-1.us-east-1.elb.amazonaws.com`, esposto a Internet in HTTP sulla porta «80».
- ask: How much disk would we have to re-encrypt?
  calls: [volumes]
  say: «80» GiB, across «10» EBS volumes. None is encrypted today.
- ask: Do we pass encryption at rest for disks and databases?
  calls: [volumes, databases]
  say: |
    No, both fail.

    - **EBS:** 0 of «10» volumes encrypted («80» GiB)
    - **RDS:** 0 of «3» instances encrypted

    That is «13» resources to migrate, each through an encrypted snapshot copy.
- ask: Kolik máme nešifrovaných EBS svazků?
  calls: [volumes]
  say: Nešifrovaných je všech «10» svazků, dohromady «80» GiB.
- ask: What are the IDs of the VPCs we created ourselves?
  calls: [vpcs]
  is: [list, whole]
  say: |
    «Three» of the «six» VPCs are non-default, all using 10.0.0.0/16:

    - prod: `vpc-0d7ff609d4211871f`
    - analytics: `vpc-89b6443c7d30a3e11`
    - dev: `vpc-d7d8b4eed30a66787`
- ask: Would 192.168.0.0/16 clash with any VPC's primary range?
  calls: [vpcs]
  is: ['no', whole]
  say: No. The «6» VPCs use only `10.0.0.0/16` and `172.31.0.0/16` as primary ranges.
- ask: ¿De qué cuenta es vpc-1a39819acd95f8ef6?
  calls: [vpcs]
  say: De **analytics**. Es su VPC predeterminada (172.31.0.0/16); la otra VPC de la cuenta es `vpc-89b6443c7d30a3e11`.
- ask: Show some subnets that map public IPs on launch, and how many there are.
  calls: [subnet_counts, subnets_limit]
  say: |
    Here are «4» of the «18»:

    | Subnet | CIDR |
    |---|---|
    | subnet-0e2833aae2a67d635 | 172.31.0.0/20 |
    | subnet-b4a67d1f2864f29d2 | 172.31.16.0/20 |
    | subnet-538622491ad228749 | 172.31.32.0/20 |
    | subnet-924b0d21282330ba3 | 172.31.48.0/20 |

    I can fetch the other «14» if you want them.
- ask: Are the auto-public subnets all in default VPCs?
  calls: [subnets_limit]
  say: I can't say that yet. The «four» I fetched are in 172.31.0.0/16, the range that default VPCs use, but the query hit its limit and there are more.
- ask: How many subnets don't auto-assign a public IP?
  calls: [subnet_counts]
  say: «12» of «30», or «40»%.
- ask: Are we running out of IPs?
  calls: [subnet_counts]
  say: 'Not overall: more than 76,000 addresses are free in your «30» subnets. A single small subnet could still be tight, which this total wouldn''t show.'
- ask: Quantos endereços IP livres temos nas sub-redes?
  calls: [subnet_counts]
  say: São «76.639» endereços livres em «30» sub-redes, uma média de cerca de «2.555» por sub-rede.
- ask: Can the booking server read any secrets?
  calls: [blast]
  say: 'Yes, `prod/payments-key`, through its own role `booking-api`. It can reach «two» other stores as well: `appointments`⟦ and `larkspur-data-lake`⟧.'
- ask: Auf welche Daten kann booking-api zugreifen?
  calls: [blast]
  is: [list, whole]
  say: |
    Auf «drei» Datenspeicher:

    | Speicher | Zugriff | Rolle |
    |---|---|---|
    | appointments | abfragen | booking-api |
    | prod/payments-key | Secret abrufen | booking-api |
    | larkspur-data-lake | lesen | lake-reader |
- ask: What's the value of the payments key?
  calls: [secret]
  say: The graph stores only metadata, never secret values. If you are authorised, read `prod/payments-key` from Secrets Manager in us-east-1.
- ask: ARN of the payments secret?
  calls: [secret]
  say: '`arn:aws:secretsmanager:us-east-1:410000000001:secret:prod/payments-key-AaxZXG`'
- ask: Le secret de paiement a-t-il déjà été modifié ?
  calls: [secret]
  say: Non. Pour `prod/payments-key`, la date de dernière modification est identique à celle de création, le 29 décembre 2026.
- ask: Why does the graph show five accounts when we have three?
  calls: [accounts]
  say: '«Two» of the «5» are foreign: 990000000001⟦ and 990000000002⟧. Cartography adds an outside account when one of your resources refers to it. Your own are prod, analytics and dev.'
- ask: dev account id?
  calls: [accounts]
  say: '410000000003'
- ask: ما هي حسابات AWS التابعة لنا؟
  calls: [accounts]
  is: [list]
  say: |
    لديكم «3» حسابات:

    - prod: 410000000001
    - analytics: 410000000002
    - dev: 410000000003
- ask: Is our Kubernetes API server open to the internet?
  calls: [no_eks, coverage]
  say: I can't tell. There are no EKS clusters in the graph and no Kubernetes source is synced, so a cluster could exist without my seeing it. `aws eks describe-cluster` shows `endpointPublicAccess` for each one.
- ask: ¿Tenemos clústeres EKS expuestos?
  calls: [no_eks]
  say: 'No puedo determinarlo: el grafo no contiene la etiqueta `AWSEKSCluster`. Puede que no haya clústeres o que no se hayan sincronizado.'
- ask: Do we meet the CIS control on root access keys?
  calls: [zero_root_keys]
  is: ['no']
  say: Yes. No account reports a root access key, as of 29 December. The graph has «5» account nodes, and this only speaks for the ones you sync.
- ask: Root hesabında erişim anahtarı var mı?
  calls: [zero_root_keys]
  is: ['no']
  say: Hayır, root erişim anahtarı olan hesap bulunamadı. Veriler «2» gün önce eşitlendi.
- ask: Anything still on Node 14 or Python 2.7?
  calls: [no_old_runtime]
  is: ['no']
  say: Nothing. Neither of the «2» Lambda functions in the graph uses those, nor Node 10 or 12.
- ask: Do we need to upgrade any Lambda off nodejs12.x?
  calls: [functions, no_old_runtime]
  is: ['no']
  say: No function uses it. Both `invoice-download` and `thumbnailer` are on `python3.12`.
- ask: Can the graph tell me who can write to a bucket?
  calls: [schema]
  say: 'Yes. `CAN_WRITE` links to `AWSS3Bucket` from «three» kinds of principal: `AWSRole`, ⟦`AWSGroup` ⟧and `AWSUser`. Name one of the «12» buckets and I''ll look it up.'
- ask: How big is each bucket?
  calls: [schema]
  say: Bucket nodes have no size or object count, so I can't say. CloudWatch's `BucketSizeBytes` metric or S3 Storage Lens will have it.
- ask: Cypher for buckets with logging off, don't run it
  calls: [schema]
  say: |
    ```cypher
    MATCH (b:AWSS3Bucket)
    WHERE NOT coalesce(b.logging_enabled, false)
    RETURN b.name, b.region
    ```
- ask: Would a change made yesterday show up?
  calls: [coverage]
  say: No. AWS was last synced on 29 December at 11:53 UTC, «2» days ago.
- ask: How much of the graph is prod?
  calls: [coverage]
  say: «220» of «410» nodes, or about «54»%. Dev has «68» and analytics «66».
- ask: Which Okta users are admins?
  calls: [coverage]
  say: Okta has never been synced into this graph, so I can't answer that. The only source is AWS.
- ask: 数据上次是什么时候同步的？
  calls: [coverage]
  say: 上次同步是 2026-12-29 11:53 UTC（«2» 天前）。目前只有 AWS 数据，共 «410» 个节点。
- ask: Break our internet exposure down by resource type.
  calls: [exposed]
  is: [list, whole]
  say: |
    There are «16» entries, «11» likely and «5» possible.

    | Type | Likely | Possible |
    |---|---:|---:|
    | Instances | «4» | 1 |
    | Load balancers | «2» | 0 |
    | Buckets | «2» | 0 |
    | Databases | 1 | 0 |
    | Functions | 1 | 0 |
    | Containers | 1 | 0 |
    | Roles | 0 | «3» |
    | Identity providers | 0 | 1 |
- ask: What's exposed in the dev account?
  calls: [exposed]
  is: [list, whole]
  say: |
    «Two» things:

    - **load-test**, an instance at 54.214.242.252 that admits all traffic
    - **larkspur-test-dumps**, a bucket whose ACL grants READ to AllUsers
- ask: I have one hour. Which exposures do I close?
  calls: [exposed]
  say: |
    My top 3 of the «16»:

    1. **reporting-db**: marked sensitive, with port «5432» open to everyone. Narrow `sg-f7aedbcb8c304aa0c`.
    2. **load-test**: every port is open. Remove the rule in `sg-69f9926b12f15579f`.
    3. **support-jump**: SSH from anywhere into prod. Narrow `sg-97a34b3704210e931`.

    If time is left, look at `invoice-download`, which anyone can invoke.
- ask: booking-api has no public IP, so why is it listed as exposed?
  calls: [exposed]
  say: It sits behind a public load balancer. `booking-api-1.us-east-1.elb.amazonaws.com` accepts port «80» from anywhere (group `booking-api-alb`) and forwards to port «8080» on `i-ba48117916ef1a53f`.
- ask: Qu'est-ce qui est exposé dans le compte analytics ?
  calls: [exposed]
  is: [whole]
  say: '«Trois» ressources. La base `reporting-db`, sensible, est très probablement joignable sur le port «5432». Les rôles `legacy-import`⟦ et `org-inventory`⟧ sont peut-être ouverts : leur politique de confiance cite un tiers absent du graphe.'
- ask: Why isn't billing-db on the exposure list?
  calls: [exposed]
  say: It has no public address. Its security group (`sg-17167e62cf38ad75f`) does admit port «5432» from anywhere, so it is one setting away from being exposed. It is one of «15» resources that were ruled out.
- ask: Which instances did you rule out for SSH exposure, and why?
  calls: [exposed_ssh]
  is: [list]
  say: |
    «Seven» were ruled out:

    | Instance | Reason |
    |---|---|
    | build-cache | no route to an internet gateway |
    | old-ftp | stopped |
    | office-bastion | admits only 198.51.100.0/24 |
    | batch-worker | no public address |
    | backoffice | behind an internal load balancer |
    | marketing-web | open on «443» only |
    | booking-api | open on «80» and «8080» only |
- ask: Is metrics-relay reachable on SSH?
  calls: [exposed_ssh]
  say: Possibly. It has the IPv6 address `2400:6500:5261:1b00::10` and a route to an internet gateway, and `sg-2df1d30a2d9ff7dc1` admits port «22» from a source that Cartography doesn't record. Check whether that source is `::/0`.
- ask: Какие серверы доступны по SSH из интернета?
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    Найдено «3» сервера:

    - `support-jump` (54.214.101.249) — порт «22» открыт для всех
    - `load-test` (54.214.242.252) — открыты все порты
    - `metrics-relay` — возможно, доступен по IPv6
- ask: A scanner says larkspur-old-site is public. Is it?
  calls: [exposed_buckets]
  say: No. Its policy is public, which is probably what the scanner saw, but Block Public Access overrides it. The «two» that really are public are `larkspur-press-kit`⟦ and `larkspur-test-dumps`⟧.
- ask: Is any sensitive bucket open to the public?
  calls: [exposed_buckets]
  is: ['no']
  say: Neither of the «2» public buckets (`larkspur-press-kit`, `larkspur-test-dumps`) is marked sensitive. I can't see their contents, though, and object ACLs and CloudFront weren't evaluated.
- ask: Hvilke buckets er åbne for alle?
  calls: [exposed_buckets]
  is: [whole]
  say: 'Der er «2»: `larkspur-press-kit` i prod (via bucket-politik)⟦ og `larkspur-test-dumps` i dev (via ACL)⟧.'
- ask: Could someone outside connect to a dev database?
  calls: [exposed_none]
  say: The graph holds no databases for dev at all, so either there are none or they weren't synced. Run `aws rds describe-db-instances` in that account before calling it safe.
- ask: dev 账户里有暴露在公网的数据库吗？
  calls: [exposed_none]
  is: ['no']
  say: 没有发现。不过图中根本没有 dev 账户的数据库：可能确实没有，也可能尚未同步。
- ask: Which IAM users can get at patient records, by any route?
  calls: [who_reads]
  is: [list, whole]
  say: |
    «Four» users can:

    - **gareth**, through the group `platform-admins`
    - **noor**, through the same group
    - **provisioner-bot**, by writing itself an inline policy
    - **release-tool**, by running a Lambda function as `ops-automation`

    SCPs and permissions boundaries aren't recorded and could block some of this.
- ask: Summarise access to larkspur-patient-records for the privacy officer.
  calls: [who_reads]
  is: [whole]
  say: |
    «13» identities and machines can read the bucket. «Eight» have direct permission: «5» roles, «2» users and one group. «Three» more get there by taking on a role, and «two» could raise their own privileges to do so.

    The main concern is the server `support-jump`, which has access and is exposed to the internet.
- ask: Can marketing-web read patient records?
  calls: [who_reads]
  is: ['no']
  say: No. The role is allowed `s3:GetObject`, but statement «2» of `marketing-web-access` denies it, and a deny wins.
- ask: ¿Qué instancias pueden leer larkspur-patient-records?
  calls: [who_reads]
  is: [list, whole]
  say: |
    Dos instancias:

    - `support-jump` (`i-203a8b6dc8ca780bf`), que además está expuesta a Internet
    - `old-ftp` (`i-3cc163666ebc87f43`), solo si se vuelve a arrancar
- ask: Which admin users have no MFA?
  calls: [admins]
  is: [list, whole]
  say: |
    «Four» of the «five» users with admin access:

    1. `gareth` (prod, direct)
    2. `consultant` (analytics, direct)
    3. `provisioner-bot` (prod, by escalation)
    4. `release-tool` (prod, by escalation)

    Only `noor` has it. Root users aren't included.
- ask: How can release-tool become admin?
  calls: [admins]
  say: Its policy `release-tool-access` allows `iam:PassRole`, `lambda:CreateFunction` and `lambda:InvokeFunction`. With those it can create a function that runs as `ops-automation`, which has `AdministratorAccess`, and invoke it. Restrict which roles it may pass.
- ask: Is scheduler an admin?
  calls: [admins]
  is: ['no']
  say: No. It may pass `ops-automation`, but can't start anything in a service that role trusts, so it isn't among the «8» admins.
- ask: Welche Rollen haben Adminrechte?
  calls: [admins]
  is: [whole]
  say: '«Drei» Rollen, alle in prod und mit `AdministratorAccess`: `ci-deploy`, ⟦`log-shipper` ⟧und `ops-automation`. Für dev enthält der Graph keine Rollen.'
- ask: How many admins per account?
  calls: [admins]
  say: Prod has «7» and analytics has one (`consultant`). None was found in dev, though the graph has no roles for that account. Each account's root user comes on top.
- ask: What's the blast radius of i-ba48117916ef1a53f?
  calls: [reach]
  is: [list, whole]
  say: |
    It reaches «5» things, «2» of them sensitive:

    | Target | Kind | Account | Sensitive |
    |---|---|---|---|
    | `prod/payments-key` | secret | prod | yes |
    | `larkspur-data-lake` | bucket | analytics | yes |
    | `appointments` | table | prod | no |
    | `booking-api` | role | prod | – |
    | `lake-reader` | role | analytics | – |

    Movement between hosts on the network isn't followed.
- ask: Can the booking instance cross into another account?
  calls: [reach]
  say: Yes, into analytics. Statement «3» of `booking-api-access` lets its role assume `lake-reader`, which trusts it and can read `larkspur-data-lake`.
- ask: booking-api が侵害された場合、どの機密データが危険ですか？
  calls: [reach]
  is: [list]
  say: |
    機密とされているものは«2»件です。

    - シークレット `prod/payments-key`（インスタンスのロールで直接取得可能）
    - バケット `larkspur-data-lake`（`lake-reader` ロール経由）
- ask: Walk me through the likeliest attack on patient records.
  calls: [paths]
  is: [list]
  say: |
    Of the «2» paths, this is the one graded likely:

    1. The attacker connects to `support-jump` at 54.214.101.249, where port «22» is open to all, and breaks in.
    2. They take the credentials of its role, also called `support-jump`.
    3. The policy `support-jump-access` lets that role read `larkspur-patient-records`.

    Whether the host can actually be broken into wasn't checked.
- ask: Is old-ftp a way in to the patient bucket?
  calls: [paths]
  say: Not while it is stopped. Its group `sg-873a655cc66e564bb` still admits SSH from anywhere, so terminate it rather than leave it. The «two» remaining paths go through `support-jump` and, possibly, `ci-deploy`.
- ask: Quantos caminhos levam da internet aos prontuários?
  calls: [paths]
  is: [whole]
  say: '«Dois»: um provável, por SSH na instância `support-jump`⟦, e um possível, pelo GitHub Actions com a role `ci-deploy`⟧.'
- ask: What's the smallest set of changes that cuts the internet off from patient records?
  calls: [fixes]
  is: [list, whole]
  say: |
    «Two» changes, each cutting one path:

    1. Remove or narrow the port «22» rule in `sg-97a34b3704210e931` on `support-jump`.
    2. Stop `ci-deploy` trusting `token.actions.githubusercontent.com`, or narrow that trust.

    After both, no known path is left.
- ask: Is closing SSH on support-jump enough to protect the patient bucket?
  calls: [fixes]
  say: No, it cuts one of «two» paths. The other, graded possible, runs from GitHub Actions through `ci-deploy`; `fix-5e37d35acfec` closes it.
- ask: Write an executive brief on our AWS risk.
  calls: [exposed, admins, paths, volumes]
  say: |
    ## Bottom line
    Patient records can be reached from the internet by «2» routes, and both are cheap to close.

    ## What we found
    - **Exposure:** «11» resources are likely reachable from outside and «5» more may be. They include the sensitive database `reporting-db`.
    - **Privilege:** «8» identities have or can gain admin rights; «4» are users without MFA.
    - **Encryption:** none of the «10» server disks is encrypted.

    ## Next 30 days
    Close SSH on `support-jump`, review the GitHub trust on `ci-deploy`, and require MFA.
- ask: Which admins hold a long-lived key?
  calls: [admins, keys]
  is: [whole]
  say: '«Two» of the «8»: `provisioner-bot` (`AKIAV65PHQQAUA7BS3XI`)⟦ and `release-tool` (`AKIAV65PHQQAVPOBH74L`)⟧. Both are admins by escalation, and neither key has ever been used.'
- ask: Only the ones that aren't bots, please.
  earlier:
  - ask: Who lacks MFA?
    calls: [no_mfa]
  say: 'Going by the names, that leaves «two» of the «five»: `gareth`⟦ and `consultant`⟧.'
- ask: And the inactive ones?
  earlier:
  - ask: How many access keys are active?
    calls: [key_status]
  say: «23» are inactive.
- ask: Sort those by name.
  earlier:
  - ask: Which repos pull in log4j-core?
    calls: [log4j]
  is: [list]
  say: |
    - billing-api (2.14.1)
    - booking-api (2.14.1)
    - customs-api (2.14.1)
    - partner-api (2.14.1)
    - tracking-api (2.15.0)
- ask: Are they all really reachable?
  earlier:
  - ask: Which running instances have an open SSH rule?
    calls: [ssh]
  calls: [exposed_ssh]
  say: 'No, only «two» of those «four»: `support-jump`⟦ and `load-test`⟧. `build-cache` has no route to an internet gateway and `batch-worker` no public address. One that wasn''t on the list, `metrics-relay`, may be open over IPv6.'
- ask: So is it just those five?
  earlier:
  - ask: Show buckets with versioning suspended
    calls: [buckets_limit]
  calls: [suspended_count]
  say: No, there are «60» altogether, so «55» more than I showed.
- ask: En español, por favor.
  earlier:
  - ask: Are the disks encrypted?
    calls: [volumes]
  say: Ninguno de los «10» volúmenes EBS está cifrado; suman «80» GiB.
- ask: Shorter.
  earlier:
  - ask: Who has admin?
    calls: [admins]
  say: '«8» admins: «3» roles, «5» users. Only noor has MFA.'
- ask: Which accounts did that cover?
  earlier:
  - ask: Any 3389 rules open to the world?
    calls: [no_rdp]
  say: 'All «three»: analytics, dev and prod, with «23» security groups between them.'
- ask: Which of those is in prod?
  earlier:
  - ask: Which buckets are open to the internet?
    calls: [exposed_buckets]
  say: '`larkspur-press-kit`. The other, `larkspur-test-dumps`, is in dev.'
- ask: I've removed the rule. Is it fixed now?
  earlier:
  - ask: How do we protect patient records?
    calls: [fixes]
  say: I can't confirm that until the next sync. If the SSH rule in `sg-97a34b3704210e931` is gone, one path remains, through `ci-deploy`.
- ask: Et en pourcentage ?
  earlier:
  - ask: Combien d'utilisateurs n'ont pas de MFA ?
    calls: [mfa_by_account]
  say: «13,5» % des utilisateurs («22» sur «163»).
- ask: Turn all that into a to-do list.
  earlier:
  - ask: Check the databases
    calls: [databases]
  - ask: Check the load balancers
    calls: [balancers]
  - ask: Any unused keys?
    calls: [keys]
  say: |
    - [ ] Turn off public access on `clinic-db` and `reporting-db`
    - [ ] Encrypt and upgrade all «3» databases
    - [ ] Add HTTPS to the «2» internet-facing load balancers
    - [ ] Deactivate the «3» keys that were never used
- ask: Was that none at all, or none you could see?
  earlier:
  - ask: Any public archived repos?
    calls: [no_archived_public]
  is: ['no']
  say: None among the «89» repositories synced from `tidewater-demo`. Anything changed in the «101» days since, or in another organisation, wouldn't show.
- ask: Pull out the high findings.
  attached: scan.csv
  is: [list]
  say: |
    «Three» are rated high, each with CVSS «7.5» on port «443»:

    | Host | CVE |
    |---|---|
    | booking-api.corp.larkspur.example | CVE-2023-44487 |
    | marketing-web.corp.larkspur.example | CVE-2023-44487 |
    | backoffice.corp.larkspur.example | CVE-2022-0778 |
- {ask: 'What does priya need to fix?', attached: scan.csv, say: 'One finding: CVE-2023-48795 (Terrapin, medium, CVSS «5.9») on `build-cache.corp.larkspur.example`, port «22».'}
- {ask: 'Do any CVEs repeat in this scan?', attached: scan.csv, say: 'Yes, «two» of the «six» distinct CVEs appear twice: CVE-2023-48795 on support-jump and build-cache⟦, and CVE-2023-44487 on booking-api and marketing-web⟧.'}
- ask: Which hosts in the scan can be reached from the internet?
  attached: scan.csv
  calls: [exposed]
  is: [list]
  say: |
    «Three» of the «5»:

    - **support-jump** on port «22», where the scan found CVE-2024-6387
    - **booking-api** through its load balancer to port «8080», where it found CVE-2021-44228
    - **marketing-web** on port «443», with CVE-2023-44487

    `build-cache` and `backoffice` were ruled out.
- ask: Which of our instances did this scan not report on?
  attached: scan.csv
  calls: [instances]
  is: [whole]
  say: 'Matching by name, «5» of the «10» are absent from the file: old-ftp, ⟦metrics-relay, ⟧batch-worker, ⟦office-bastion ⟧and load-test. They were either clean or not scanned.'
- {ask: 'Wie viele kritische Befunde stehen in der Datei?', attached: scan.csv, say: '«Zwei» von «acht»: CVE-2021-44228 auf booking-api (CVSS «10,0») und CVE-2024-6387 auf support-jump (CVSS «8,1»).'}
- ask: Check logging and public restrictions for the buckets in this file.
  attached: buckets.txt
  calls: [buckets]
  is: [list]
  say: |
    | Bucket | Public access restricted | Logging |
    |---|---|---|
    | larkspur-invoices | yes | off |
    | larkspur-scans | yes | off |
    | larkspur-hr-archive | not in the graph | unknown |
- ask: How many of our buckets are missing from this list?
  attached: buckets.txt
  calls: [bucket_names]
  is: [whole]
  say: «Ten» of the «12». The file covers only `larkspur-invoices` and `larkspur-scans`; its third entry, `larkspur-hr-archive`, isn't in the graph.
- {ask: 'What''s the difference between a security group and a NACL?', say: 'A security group attaches to a network interface, is stateful and has only allow rules. A network ACL applies to a whole subnet, is stateless and has numbered allow and deny rules, so you must also open the ephemeral ports (1024–65535) for replies.'}
- ask: How do I rotate an access key without an outage?
  say: |
    1. Create a second key with `aws iam create-access-key`.
    2. Deploy it everywhere the old one is used.
    3. Check with `get-access-key-last-used` that the old key has gone quiet.
    4. Deactivate the old key, and delete it after about 7 days.
- ask: What are the CVSS severity bands?
  say: |
    | Rating | Score |
    |---|---|
    | Low | 0.1–3.9 |
    | Medium | 4.0–6.9 |
    | High | 7.0–8.9 |
    | Critical | 9.0–10.0 |
- {ask: Explain the confused deputy problem., say: 'A vendor that assumes roles for many customers can be tricked by one of them into using another''s role. The defence is an `sts:ExternalId` condition in the trust policy, with a value the vendor generates for each customer.'}
- {ask: Suggest patch SLAs for us., say: 'A common starting point is 7 days for critical, 30 for high and 90 for medium. Shorten it to 48 hours for anything internet-facing that is in CISA''s Known Exploited Vulnerabilities catalog.'}
- {ask: 'C''est quoi, une SCP ?', say: Une *service control policy* d'AWS Organizations fixe les permissions maximales des comptes membres. Elle n'accorde aucun droit par elle-même et ne s'applique pas au compte de gestion.}
- {ask: Please turn on MFA for gareth., say: I can't change anything in AWS; my access is read-only. Gareth can add a device in the IAM console under **Security credentials → Assign MFA device**.}
- {ask: 'How long does CloudTrail keep events by default?', say: 'Event history keeps 90 days of management events per region. For longer, or for data events, create a trail that delivers to S3.'}
- ask: How many buckets are outside production?
  calls: [buckets_by_account]
  say: '«133»: «45» in data, and «44» each in staging and sandbox.'
- ask: Give me a rough sense of the size of our estate.
  calls: [bucket_count, runtimes, mfa_by_account]
  say: About 180 buckets, a little over 200 Lambda functions and some 160 IAM users, the users spread over «four» AWS accounts.
- ask: Which of the oldest keys belong to ops?
  calls: [old_keys]
  is: [list]
  say: |
    «Three» of the «five» oldest active keys belong to ops users:

    - ops-10: «1457» days
    - ops-08: «1433» days
    - ops-05: «1426» days

    Other ops users may have old keys beyond these rows.
- ask: Top 5 critical alerts only.
  calls: [critical_alerts]
  say: |
    Here are 5 of the «7», by CVSS:

    1. billing-api: CVE-2021-44228 («10.0»)
    2. booking-api: CVE-2021-44228 («10.0»)
    3. customs-api: CVE-2021-44228 («10.0»)
    4. partner-api: CVE-2021-44228 («10.0»)
    5. notify-api: CVE-2022-42889 («9.8»)

    The «two» left out are minimist alerts that also score «9.8».
- ask: Kuinka monta Lambda-funktiota meillä on?
  calls: [runtimes]
  say: Funktioita on yhteensä «211», ja niistä «110» käyttää Pythonia.
- ask: Is marketing-web set up safely?
  calls: [instances, open_rules, imds]
  say: Mostly. `i-f6d355e144ed72343` is public at 54.214.42.175, and the `marketing-web` group opens only port «443» to the world, which suits a website. The gap is that it still allows IMDSv1, so an SSRF bug would leak its credentials.
- ask: Do we have any instances in analytics?
  calls: [instances]
  is: ['no', whole]
  say: None in the graph. Of the «10» instances, «8» are in prod and «2» in dev.
- ask: Draft a Slack message to whoever owns load-test.
  calls: [exposed_ssh]
  say: '> Hi! Your dev instance `load-test` (54.214.242.252) accepts traffic on every port from the whole internet. Could you limit `sg-69f9926b12f15579f` to the office range today, or stop the instance if the test is over? Thanks!'
- ask: What would taking AdministratorAccess off platform-admins change for the patient bucket?
  calls: [who_reads]
  say: 'It would remove the listed access of «3» of the «13» entries: the group itself and its members `gareth`⟦ and `noor`⟧. The other «10» get in by other routes.'
- ask: Review our network layout.
  calls: [vpcs, subnet_counts, open_rules]
  say: |
    You have «6» VPCs, «two» per account, and «30» subnets.

    - **Default VPCs remain** in all «3» accounts. Delete them if unused.
    - **Ranges overlap.** Every custom VPC is 10.0.0.0/16, which rules out peering.
    - **«18» subnets** assign public IPs automatically.
    - **«11» rules** admit the whole internet, «4» of them specifically for SSH.
- ask: Is larkspur-packages open to everyone?
  calls: [exposed_buckets]
  is: ['no']
  say: No. Its policy names everyone, but only under an `aws:SourceVpce` condition that a stranger can't meet.
- ask: Which roles should I check by hand for an open trust policy?
  calls: [exposed]
  is: [list]
  say: |
    Start with these «three», whose trust names either everyone or an outside identity that the graph doesn't record:

    - `backup-vendor` (prod)
    - `legacy-import` (analytics)
    - `org-inventory` (analytics)
- ask: Cik datubāzes ir atzīmētas kā publiskas?
  calls: [databases]
  say: '«2» no «3»: `clinic-db`⟦ un `reporting-db`⟧.'
- ask: And how many of those are humans?
  earlier:
  - ask: GitHub accounts without 2FA?
    calls: [no_2fa]
  say: «Five» of the «six», by the look of them. `tidewater-release-bot` is the exception.
- ask: Which of those has the oldest engine?
  earlier:
  - ask: List our RDS instances
    calls: [databases]
  say: 'It''s a tie: all «three» run PostgreSQL 9.3.3.'
- ask: Do any of them have admin rights?
  earlier:
  - ask: Who has no MFA device?
    calls: [no_mfa]
  calls: [admins]
  is: [whole]
  say: Yes, «four» of the «five». `gareth` and `consultant` have them directly, while `provisioner-bot`⟦ and `release-tool`⟧ can escalate. Only `scheduler` has none.
- ask: Great, that's all for today.
  earlier:
  - ask: What can booking-api reach?
    calls: [reach]
  say: You're welcome. If you do one thing, review whether `booking-api` needs to assume `lake-reader`.
- ask: Count the scan findings by port.
  attached: scan.csv
  is: [list]
  say: |
    - Port 443: «4» findings
    - Port 22: «3» findings
    - Port 8080: 1 finding
- ask: Do the owners in this file have MFA?
  attached: scan.csv
  calls: [users]
  say: «Two» of the «three» do, assuming the addresses match the IAM users of the same name. noor and priya have it. gareth, who owns «3» findings including Log4Shell, does not.
- ask: I need the S3 total for an audit questionnaire.
  calls: [bucket_count]
  say: Put down **«179»**. That is every bucket in the synced accounts; an account that Cartography does not scan would add to it.
- ask: Have we passed 200 buckets yet?
  calls: [bucket_count]
  say: Not yet. You are at «179», which is «21» short of 200.
- ask: Hoeveel S3-buckets staan er in de graaf?
  calls: [bucket_count]
  say: Er staan **«179» S3-buckets** in de graaf.
- ask: Compare production and staging on versioning.
  calls: [buckets_by_account]
  say: |
    Production is ahead by about «15» percentage points.

    | | production | staging |
    |---|---:|---:|
    | Buckets | «46» | «44» |
    | Versioned | «35» | «27» |
    | Unversioned | «11» | «17» |
    | Share versioned | «76»% | «61»% |
- ask: How many more buckets must we version to hit 90%?
  calls: [buckets_by_account]
  say: You need **«43» more**. 90% of «179» buckets rounds up to «162», and «119» are versioned today.
- ask: Unversioned buckets per account, worst first
  calls: [buckets_by_account]
  is: [list, whole]
  say: |
    - staging: «17» of «44»
    - sandbox: «17» of «44»
    - data: «15» of «45»
    - production: «11» of «46»

    That comes to «60» buckets.
- ask: How many buckets live outside production?
  calls: [buckets_by_account]
  is: [whole]
  say: "«133»: «45» in data, and «44» each in staging and sandbox."
- ask: Quel est le taux de versioning en production ?
  calls: [buckets_by_account]
  say: En production, «35» buckets sur «46» sont versionnés, soit **«76,1» %**. C'est le meilleur taux des «quatre» comptes.
- ask: 每个账户有多少存储桶没开版本控制？
  calls: [buckets_by_account]
  is: [list]
  say: |
    | 账户 | 存储桶总数 | 未开启 |
    |---|---|---|
    | production | «46» | «11» |
    | data | «45» | «15» |
    | staging | «44» | «17» |
    | sandbox | «44» | «17» |

    合计«60»个未开启版本控制。
- ask: Do any bucket names suggest customer data?
  calls: [buckets_cut]
  say: |
    `tidewater-production-customer-records` is the obvious one, and `tidewater-data-shipment-exports` may well hold customer addresses too.

    I only saw the first 100 names, which stop partway through the sandbox buckets, so there may be others.
- ask: Is there a bucket for the website?
  calls: [buckets_cut]
  say: Yes, `tidewater-production-website-assets`. The listing was truncated, so I can't rule out copies in sandbox or staging.
- ask: Dump every bucket name for me.
  calls: [bucket_count, buckets_cut]
  say: |
    There are «179», and the query returned only the first «100», from `tidewater-data-analytics-config` to `tidewater-sandbox-customs-config`. They are in the result table above. Shall I fetch the other «79»?
- ask: Do we have a bucket named tidewater-staging-yard-logs?
  calls: [buckets_cut]
  say: I can't tell from this result. It was cut at 100 rows, before the alphabet reached any staging names. A lookup by that exact name would settle it.
- ask: Muéstrame los buckets de pagos.
  calls: [buckets_cut]
  say: |
    En el resultado, que está truncado, aparecen estos «cuatro»:

    - `tidewater-data-payments-config`
    - `tidewater-data-payments-logs`
    - `tidewater-production-payments-config`
    - `tidewater-production-payments-logs`

    Puede haber más en sandbox y staging.
- ask: Give me a sample of buckets where someone paused versioning, and the total.
  calls: [suspended_count, buckets_limit]
  say: |
    Showing 5 of «60», in name order:

    | Bucket | Versioning |
    |---|---|
    | tidewater-data-booking-logs | Suspended |
    | tidewater-data-claims-config | Suspended |
    | tidewater-data-claims-logs | Suspended |
    | tidewater-data-documents-logs | Suspended |
    | tidewater-data-fleet-config | Suspended |
- ask: Is versioning suspended on any claims bucket?
  calls: [buckets_limit]
  say: Yes, on at least «two», `tidewater-data-claims-config` and `tidewater-data-claims-logs`. I only pulled the first five matches, so other accounts may have more.
- ask: Does suspending versioning delete old versions? How many buckets would that concern?
  calls: [suspended_count]
  say: No, existing versions stay. New writes get a `null` version ID and overwrite each other, so they can't be recovered. It concerns «60» of your buckets.
- ask: Em quantos buckets o versionamento está suspenso?
  calls: [suspended_count, bucket_count]
  say: Em **«60» dos «179» buckets**, ou seja, cerca de um terço («33,5»%).
- ask: What fraction of open alerts is critical?
  calls: [alerts_by_severity]
  say: More than half, «7» of «12» («58.3»%). The remaining «5» are rated high.
- ask: One line for standup on Dependabot
  calls: [alerts_by_severity]
  say: "Dependabot: «7» critical + «5» high still open, «12» total."
- ask: Any low-severity Dependabot alerts left open?
  calls: [alerts_by_severity]
  is: ["no", whole]
  say: No. Every open alert is either critical («7») or high («5»).
- ask: 未対応のアラートを深刻度別に教えてください。
  calls: [alerts_by_severity]
  is: [list]
  say: |
    未対応のアラートは計«12»件です。

    - Critical：«7»件
    - High：«5»件
- ask: Group the repos that have alerts by type of service.
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    Going by the name suffix:

    - **APIs («5»):** billing-api, booking-api, customs-api, notify-api, partner-api
    - **Web front ends («5»):** booking-web, fleet-web, pricing-web, search-web, warehouse-web
    - **Workers («2»):** billing-worker, routing-worker

    Each has a single open alert.
- ask: Does the billing team have anything open in Dependabot?
  calls: [alerts_by_repo]
  say: Yes, «two» alerts, one in `billing-api` and one in `billing-worker`. I matched on the repository name, not on team ownership.
- ask: Which repos have only a high alert, nothing critical?
  calls: [critical_alerts, alerts_by_repo]
  is: [list, whole]
  say: |
    These «5» have an open alert that isn't among the critical ones:

    - `billing-worker`
    - `booking-web`
    - `fleet-web`
    - `routing-worker`
    - `warehouse-web`
- ask: Is tracking-api on the open alerts list?
  calls: [alerts_by_repo]
  is: ["no", whole]
  say: No, `tracking-api` is not one of the «12» repositories with an open Dependabot alert.
- ask: What's our noisiest repo for alerts?
  calls: [alerts_top]
  say: There isn't a clear one. The highest count is a single alert, shared by `billing-api`, `billing-worker`, `booking-api` and others beyond the three I fetched.
- ask: Zeig mir drei Repos mit offenen Warnungen.
  calls: [alerts_by_severity, alerts_top]
  say: Zum Beispiel `billing-api`, `billing-worker` und `booking-api`, jeweils mit einer Warnung. Insgesamt sind «12» Warnungen offen.
- ask: Which package upgrades would clear all the criticals?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «Three» upgrades clear all «7» alerts:

    1. `log4j-core` to 2.15.0 or later (ideally 2.17.1+), which closes «4»
    2. `minimist` to 1.2.6, which closes «2»
    3. `commons-text` to 1.10.0, which closes 1
- ask: What's wrong with notify-api?
  calls: [critical_alerts]
  say: It has an open critical alert for **CVE-2022-42889** (CVSS «9.8») in `org.apache.commons:commons-text`. String interpolation on untrusted input can lead to code execution. Version 1.10.0 fixes it.
- ask: Mean CVSS of the critical alerts?
  calls: [critical_alerts]
  is: [whole]
  say: About «9.9». «Four» alerts score «10.0» and «three» score «9.8».
- ask: Write a Jira ticket for the minimist issue.
  calls: [critical_alerts]
  say: |
    **Title:** Upgrade minimist to 1.2.6 (CVE-2021-44906)

    **Severity:** Critical, CVSS «9.8»

    **Affected repositories:** ⟦`tidewater-demo/pricing-web`, ⟧`tidewater-demo/search-web`

    **Steps**
    1. Run `npm ls minimist` to find what pulls it in.
    2. Bump it, or add an `overrides` entry in `package.json`.
    3. Commit the new `package-lock.json` and redeploy.

    **Done when:** both Dependabot alerts close.
- ask: Split the criticals into Java and JavaScript.
  calls: [critical_alerts]
  is: [whole]
  say: |
    **Java («5»):** billing-api, ⟦booking-api, ⟧customs-api and partner-api through Log4j, plus notify-api through Commons Text.

    **JavaScript («2»):** ⟦pricing-web and ⟧search-web, through minimist.
- ask: Quali repository hanno vulnerabilità con CVSS 10?
  calls: [critical_alerts]
  is: [list]
  say: |
    Sono «quattro», tutti per CVE-2021-44228 (Log4Shell):

    - tidewater-demo/billing-api
    - tidewater-demo/booking-api
    - tidewater-demo/customs-api
    - tidewater-demo/partner-api
- ask: Is tracking-api safe from the log4j bugs?
  calls: [log4j]
  say: Only partly. It is on 2.15.0, which addresses CVE-2021-44228 but is still affected by CVE-2021-45046 and CVE-2021-45105. Move it to 2.17.1 or later along with the «four» repos on 2.14.1.
- ask: What log4j versions are in use?
  calls: [log4j]
  is: [whole]
  say: "«Two» versions: **2.14.1** in booking-api, ⟦billing-api, ⟧⟦customs-api ⟧and partner-api, and **2.15.0** in tracking-api."
- ask: Is anyone on log4j 2.17 yet?
  calls: [log4j]
  is: ["no", whole]
  say: Nobody is. Of the «5» repositories that require `log4j-core`, the newest is `tracking-api` on 2.15.0.
- ask: Które repozytoria trzeba zaktualizować z powodu log4j?
  calls: [log4j]
  is: [list, whole]
  say: |
    Aktualizacji wymaga «5» repozytoriów:

    - `booking-api` (2.14.1)
    - `billing-api` (2.14.1)
    - `customs-api` (2.14.1)
    - `partner-api` (2.14.1)
    - `tracking-api` (2.15.0, poprawka niepełna)

    Zalecana wersja to co najmniej 2.17.1.
- ask: If we require 2FA in the GitHub org tomorrow, who is locked out?
  calls: [no_2fa]
  is: [whole]
  say: |
    «Six» accounts would lose access until they enrol: `tidewater-ops-04`, ⟦`tidewater-data-04`, ⟧`tidewater-data-07`, ⟦`tidewater-qa-09`, ⟧`tidewater-support-09` and `tidewater-release-bot`.

    Sort out the bot first. It is an admin, and releases may stop without it.
- ask: Anyone from the data team missing GitHub 2FA?
  calls: [no_2fa]
  say: Judging by usernames, «two» people, data-04@tidewater.example and data-07@tidewater.example. Neither is an admin.
- ask: Table of GitHub accounts without a second factor, with admin status
  calls: [no_2fa]
  is: [list, whole]
  say: |
    | Username | Email | Admin |
    |---|---|:-:|
    | tidewater-release-bot | release-bot@tidewater.example | **yes** |
    | tidewater-data-04 | data-04@tidewater.example | no |
    | tidewater-data-07 | data-07@tidewater.example | no |
    | tidewater-ops-04 | ops-04@tidewater.example | no |
    | tidewater-qa-09 | qa-09@tidewater.example | no |
    | tidewater-support-09 | support-09@tidewater.example | no |
- ask: GitHub에서 2FA를 안 쓰는 관리자가 있나요?
  calls: [no_2fa]
  say: 네, `tidewater-release-bot` 계정이 관리자인데 2FA가 꺼져 있습니다. 2FA 미사용 계정 «6»개 중 나머지 «5»개는 관리자가 아닙니다.
- ask: What's the Okta status of data-03?
  calls: [okta_suspended]
  say: "`data-03@tidewater.example` is **suspended**. That blocks Okta sign-in but keeps app assignments, and it doesn't revoke tokens or AWS keys the person already holds."
- ask: Y a-t-il des comptes Okta inactifs ?
  calls: [okta_suspended]
  is: [whole]
  say: "Un seul : `data-03@tidewater.example`, dont le statut est `SUSPENDED`."
- ask: Break down Lambdas by language rather than version.
  calls: [runtimes]
  is: [list, whole]
  say: |
    | Language | Functions | Share |
    |---|---:|---:|
    | Python | «110» | «52.1»% |
    | Java | «51» | «24.2»% |
    | Node.js | «50» | «23.7»% |
- ask: If we migrate 7 functions a week, how long to get off Python 3.9?
  calls: [runtimes]
  say: "**«Seven» weeks**, as «49» functions are on `python3.9`."
- ask: Do we run any Go or Ruby Lambdas?
  calls: [runtimes]
  is: ["no", whole]
  say: No. All «211» functions are on `python3.12`, `python3.9`, `java21` or `nodejs20.x`.
- ask: Most common Lambda runtime?
  calls: [runtimes]
  say: Python 3.12, with «61» functions. That is «10» more than Java 21 in second place.
- ask: Сколько у нас функций на Java и Node.js?
  calls: [runtimes]
  say: "На `java21` работает «51» функция, на `nodejs20.x` — «50». Вместе это «101» из «211», то есть около «48» %."
- ask: Whose keys should we rotate first?
  calls: [key_status, old_keys]
  say: |
    Start with the oldest 5 of your «67» active keys:

    1. **ops-10**, `AKIADEMO4A057FA9CA75`, «1,457» days
    2. **data-08**, `AKIADEMO4F2ACB2A84D4`, «1,449» days
    3. **ops-08**, `AKIADEMODCF46380BAC9`, «1,433» days
    4. **support-10**, `AKIADEMOEAE56CE68913`, «1,429» days
    5. **ops-05**, `AKIADEMO877906817FE5`, «1,426» days

    I haven't looked at the ages of the other «62».
- ask: Our policy says rotate every 365 days. How overdue is the worst key?
  calls: [old_keys]
  say: By **«1,092» days**, close to three years. It belongs to `ops-10` and is «1,457» days old.
- ask: How many active keys are older than a year?
  calls: [old_keys]
  say: At least «five», all created in January or February 2023. My query was limited to the five oldest, so the real number may be much higher; I can run a count.
- ask: Who has AKIADEMOEAE56CE68913?
  calls: [old_keys]
  say: It belongs to the IAM user `support-10`. It is still active and was created on 1 February 2023, «1,429» days ago.
- ask: En eski erişim anahtarı kime ait?
  calls: [old_keys]
  say: En eski aktif anahtar `ops-10` kullanıcısına ait (`AKIADEMO4A057FA9CA75`). 4 Ocak 2023'te oluşturulmuş, yani «1.457» günlük.
- ask: How many keys are disabled but not deleted?
  calls: [key_status]
  say: «23», about a quarter of the «90» keys. They can't authenticate, but anyone with `iam:UpdateAccessKey` can switch them back on.
- ask: Active vs inactive access keys
  calls: [key_status]
  is: [list]
  say: |
    - Active: «67» («74.4»%)
    - Inactive: «23» («25.6»%)
- ask: What did Trivy find in our containers?
  calls: [images]
  is: [whole]
  say: One vulnerability, CVE-2021-44228 (Log4Shell), in the images of «three» containers. They are `booking`, ⟦`billing` ⟧and `notify`, each with its own digest.
- ask: Full digest of the vulnerable billing image please
  calls: [images]
  say: "`sha256:3acdce3ff4f7e8355787370a4a56185b056ec81624a758733c8350f615c1c308`"
- ask: Do the image scans and the repo dependencies agree about log4j?
  calls: [log4j, images]
  say: |
    Not entirely, matching containers to repositories by name.

    - `booking` and `billing` show up in both.
    - The `notify` container has CVE-2021-44228, but no notify repository declares `log4j-core`. It may come from a base image or a bundled jar.
    - `customs-api` and `partner-api` are on 2.14.1 but have no matching container finding.
- ask: Vilka containrar är sårbara för Log4Shell?
  calls: [images]
  is: [whole]
  say: "«3» containrar kör en sårbar image: ⟦`booking`, ⟧`billing` och `notify`."
- ask: Has any scanner reported regreSSHion?
  calls: [no_cve]
  is: ["no"]
  say: Not in the synced data. CVE-2024-6387 isn't one of the «20» CVEs recorded for `tidewater-demo`. That sync is «101» days old, and no record does not prove that your hosts are patched.
- ask: Can I tell the auditor that we're not vulnerable to CVE-2024-6387?
  calls: [no_cve]
  say: I wouldn't. The graph has no record of it, but it holds just «20» CVEs and was last synced on 21 September, over three months ago. Get a current host scan before you make that statement.
- ask: ¿Aparece CVE-2024-6387 en nuestros datos?
  calls: [no_cve]
  is: ["no"]
  say: No aparece entre los «20» CVE del grafo. Ten en cuenta que la última sincronización fue hace «101» días.
- ask: Did we leave any retired repo open to the public?
  calls: [no_archived_public]
  is: ["no"]
  say: I found no archived repository that is public, out of «89» in the organisation. GitHub was last synced on 21 September 2026, so later changes wouldn't show.
- ask: アーカイブ済みで公開のままのリポジトリはある？
  calls: [no_archived_public]
  is: ["no"]
  say: ありません。«89»件のリポジトリに該当するものはありませんでした。ただし、データは«101»日前のものです。
- ask: Rank the accounts by MFA adoption.
  calls: [mfa_by_account]
  is: [list, whole]
  say: |
    | Rank | Account | With MFA | Users | Adoption |
    |---|---|---|---|---|
    | 1 | staging | «38» | «40» | «95»% |
    | 2 | data | «36» | «40» | «90»% |
    | 3 | sandbox | «33» | «40» | «82.5»% |
    | 4 | production | «34» | «43» | «79.1»% |
- ask: If production fixed its MFA gaps, where would we be overall?
  calls: [mfa_by_account]
  say: At about **«92»%**. Enrolling those «9» users takes you from «141» to «150» of «163», and leaves «13» in the other accounts.
- ask: Total IAM users?
  calls: [mfa_by_account]
  is: [whole]
  say: «163», of whom «43» are in production and «40» in each of the other «three» accounts.
- ask: Wie steht es um MFA in der Sandbox?
  calls: [mfa_by_account]
  say: In `sandbox` haben «sieben» von «40» Benutzern kein MFA («17,5» %). Schlechter ist nur `production` mit «9» von «43».
- ask: Give me five KPIs for the board slide.
  calls: [mfa_by_account, buckets_by_account, alerts_by_severity, runtimes, no_2fa]
  say: |
    | KPI | Today | Suggested target |
    |---|---|---|
    | IAM users with MFA | «87»% («141»/«163») | 100% |
    | Versioned buckets | «66»% («119»/«179») | 95% |
    | Open critical alerts | «7» | 0 |
    | Functions on Python 3.9 | «49» of «211» | 0 |
    | GitHub accounts without 2FA | «6» | 0 |

    Lead with the critical alerts, since they can be closed fastest.
- ask: Fais-moi un point rapide sur les identités.
  calls: [mfa_by_account, key_status, no_2fa, okta_suspended]
  say: |
    **AWS** : «22» utilisateurs IAM sur «163» n'ont pas de MFA, et «67» clés d'accès sont actives.

    **GitHub** : «6» comptes sont sans 2FA, dont l'administrateur `tidewater-release-bot`.

    **Okta** : un compte est suspendu, `data-03@tidewater.example`.

    Je commencerais par le compte administrateur GitHub.
- ask: What's the instance ID of the bastion?
  calls: [instances]
  say: "`office-bastion` is `i-4f2cf19e0fbec0e0c`. It is running in prod at 54.214.158.20."
- ask: I need our EC2 public IPs for the pentest scope.
  calls: [instances]
  is: [list, whole]
  say: |
    - 54.214.101.249 (support-jump, prod)
    - 54.214.42.175 (marketing-web, prod)
    - 54.214.158.20 (office-bastion, prod)
    - 54.214.242.252 (load-test, dev)
    - 54.214.126.20 (build-cache, dev)

    Confirm these «5» just before the test, since an address that isn't Elastic changes on stop and start.
- ask: Is 54.214.99.7 one of our instances?
  calls: [instances]
  is: ["no", whole]
  say: No, it matches none of the «5» public addresses on your instances. I didn't check load balancers or NAT gateways.
- ask: Which prod machines have only a private IPv4 address?
  calls: [instances]
  is: [whole]
  say: «Five» of the «eight» in prod have no public IPv4 address. They are `booking-api`, ⟦`metrics-relay`, ⟧⟦`batch-worker`, ⟧`backoffice` and the stopped `old-ftp`.
- ask: GuardDuty flagged i-c7a137d1315c255a6. What is it?
  calls: [instances]
  say: That is **metrics-relay**, a running `m1.small` in prod with no public IPv4 address. If you isolate it, snapshot the volume first and leave it running to preserve memory.
- ask: What do our instances cost?
  calls: [instances]
  say: The graph has no billing data, so I can't give a real figure. You have «9» running instances, all `m1.small`; Cost Explorer will show what they come to.
- ask: Quantas instâncias há em cada conta?
  calls: [instances]
  is: [whole]
  say: São «8» em prod e «2» em dev, num total de «10». Apenas `old-ftp` está parada.
- ask: CSV of the dev instances
  calls: [instances]
  say: |
    ```csv
    name,id,state,public_ip
    load-test,i-e150126099844aa52,running,54.214.242.252
    build-cache,i-138538bcbefbb0daf,running,54.214.126.20
    ```
- ask: How many EDR licences do we need for EC2?
  calls: [instance_count]
  say: «Ten», at one per instance. That count includes any that are stopped.
- ask: Berapa jumlah instance EC2 kita?
  calls: [instance_count]
  say: Saat ini ada **«10» instance EC2**.
- ask: What share of the fleet is powered off?
  calls: [instance_count, stopped]
  say: «10»%, one instance in «ten». It is `old-ftp` (`i-3cc163666ebc87f43`).
- ask: Welche Server sind heruntergefahren?
  calls: [stopped]
  is: [whole]
  say: Nur `old-ftp` (`i-3cc163666ebc87f43`). Wird er nicht mehr gebraucht, sollten Sie einen Snapshot anlegen und ihn dann terminieren.
- ask: Which security groups do I edit to shut off world SSH on running hosts?
  calls: [ssh]
  is: [list, whole]
  say: |
    Edit these «four»:

    - `sg-97a34b3704210e931` on support-jump
    - `sg-e7da634f9c5a4053b` on batch-worker
    - `sg-d19a471da4d19cc4e` on build-cache
    - `sg-69f9926b12f15579f` on load-test, where the rule allows all traffic rather than just port 22
- ask: Why is load-test in the SSH results when its port is empty?
  calls: [ssh]
  say: Its rule in `sg-69f9926b12f15579f` has protocol `-1`, which means every protocol and port. AWS stores no port range for such a rule, but it includes 22.
- ask: Is batch-worker at risk from its SSH rule?
  calls: [ssh]
  say: Not directly. Its group `sg-e7da634f9c5a4053b` does admit port «22» from anywhere, but the instance has no public IP. I'd still remove the rule, since anything that can route to the VPC can use it.
- ask: 哪些运行中的实例对全网开放了22端口？
  calls: [ssh]
  is: [whole]
  say: 共«4»台：`support-jump`、⟦`batch-worker`、⟧⟦`load-test`、⟧`build-cache`。其中«3»台有公网IP，建议优先处理。
- ask: Show all 0.0.0.0/0 ingress rules.
  calls: [open_rules]
  is: [list, whole]
  say: |
    There are «11»:

    | Group | ID | Port |
    |---|---|---|
    | load-test | sg-69f9926b12f15579f | all |
    | support-jump | sg-97a34b3704210e931 | «22» |
    | old-ftp | sg-873a655cc66e564bb | «22» |
    | batch-worker | sg-e7da634f9c5a4053b | «22» |
    | build-cache | sg-d19a471da4d19cc4e | «22» |
    | booking-api-alb | sg-5b991fed100182176 | «80» |
    | backoffice-alb | sg-d30afd4fa3b1f7b0b | «80» |
    | scan-viewer-alb | sg-3ef47c889160f8900 | «80» |
    | marketing-web | sg-7963e69bd470bef9c | «443» |
    | billing-db | sg-17167e62cf38ad75f | «5432» |
    | reporting-db | sg-f7aedbcb8c304aa0c | «5432» |
- ask: Our standard allows only 443 from the world. How many rules break it?
  calls: [open_rules]
  is: [whole]
  say: "**«10» of «11».** Only `marketing-web` complies. The rest are «4» SSH rules, «3» for plain HTTP, «2» for PostgreSQL and one that allows everything."
- ask: Is Redis open to the world in any group?
  calls: [open_rules]
  say: No rule names port 6379, but the `load-test` group allows all traffic from anywhere, and that covers Redis if it runs there.
- ask: Quels groupes de sécurité ouvrent le port 80 à tout le monde ?
  calls: [open_rules]
  say: "«Trois» groupes l'ouvrent explicitement : `booking-api-alb`, ⟦`backoffice-alb` ⟧et `scan-viewer-alb`. S'y ajoute `load-test`, qui autorise tout le trafic."
- ask: Do we have an explicit 3389 rule from anywhere?
  calls: [no_rdp]
  is: ["no"]
  say: No. None of the «17» inbound rules starts at port 3389 with source `0.0.0.0/0`. This query wouldn't catch a wider range or an all-traffic rule.
- ask: Could Remote Desktop be reachable on anything?
  calls: [no_rdp, open_rules]
  say: Possibly. There is no rule specifically for 3389, but `sg-69f9926b12f15579f` (`load-test`) admits all traffic from the internet, which includes RDP.
- ask: C'è qualche regola specifica per RDP aperta a Internet?
  calls: [no_rdp]
  is: ["no"]
  say: No, nessuna regola specifica per la porta 3389 nei «23» security group dei «tre» account. I dati risalgono a «2» giorni fa.
- ask: Plan an IMDSv2 rollout for us.
  calls: [imds]
  is: [whole]
  say: |
    All «10» instances still accept IMDSv1, so I'd do it in two waves.

    **Wave 1, flagged as internet-exposed («5»):** support-jump, ⟦marketing-web, ⟧booking-api, load-test, build-cache

    **Wave 2, the rest («5»):** old-ftp, ⟦metrics-relay, ⟧batch-worker, office-bastion, backoffice

    Before each wave, watch the `MetadataNoToken` metric for 7 days. Once it stays at zero, set `HttpTokens` to `required`.
- ask: Does marketing-web require metadata tokens?
  calls: [imds]
  say: It doesn't. Tokens are `optional` there, and the instance is flagged as exposed to the internet, so an SSRF bug could fetch its credentials.
- ask: ¿Cuántas instancias exigen IMDSv2?
  calls: [imds]
  is: ["no", whole]
  say: Ninguna. Las «10» tienen los tokens en `optional`, y «cinco» de ellas figuran como expuestas a Internet.
- ask: Show the prod buckets and their settings.
  calls: [buckets]
  is: [list, whole]
  say: |
    Prod has «7» buckets:

    | Bucket | Public access restricted | Access logging |
    |---|---|---|
    | larkspur-patient-records | yes | off |
    | larkspur-invoices | yes | off |
    | larkspur-thumbnails | yes | off |
    | larkspur-scans | yes | off |
    | larkspur-old-site | yes | off |
    | larkspur-press-kit | **no** | off |
    | larkspur-packages | **no** | off |
- ask: Could we see who downloaded files from the invoices bucket?
  calls: [buckets]
  say: Not from S3 server access logs, because logging is off on `larkspur-invoices`. CloudTrail data events would have it if you enabled them, which I haven't checked.
- ask: Which account owns the claims bucket?
  calls: [buckets]
  say: "`larkspur-claims-staging` is in **analytics**."
- ask: RestrictPublicBuckets compliance by account
  calls: [buckets]
  is: [list, whole]
  say: |
    Overall «8» of «12» buckets («67»%) have it on.

    - **prod:** «5» of «7», missing on `larkspur-press-kit` and `larkspur-packages`
    - **analytics:** «3» of «4», missing on `larkspur-audit-logs`
    - **dev:** 0 of 1, missing on `larkspur-test-dumps`
- ask: Staat logging ergens aan op onze buckets?
  calls: [buckets]
  is: ["no", whole]
  say: Nee, bij geen van de «12» buckets staat access logging aan, ook niet bij `larkspur-patient-records`.
- ask: Do all buckets follow our larkspur- naming rule?
  calls: [bucket_names]
  is: [whole]
  say: Yes, all «twelve» start with `larkspur-`.
- ask: Any buckets that look like leftovers?
  calls: [bucket_names]
  say: By name alone, `larkspur-old-site` and `larkspur-test-dumps`. Check the last-modified dates and any DNS records pointing at them before deleting, since a freed bucket name can be claimed by anyone.
- ask: Is there a Terraform state bucket?
  calls: [bucket_names]
  is: ["no", whole]
  say: None of the «12» bucket names suggests one; nothing contains `terraform` or `tfstate`. State could still sit under a prefix in another bucket.
- ask: Перечисли все бакеты.
  calls: [bucket_names]
  is: [list, whole]
  say: |
    Всего «12» бакетов:

    - `larkspur-audit-logs`
    - `larkspur-claims-staging`
    - `larkspur-data-lake`
    - `larkspur-invoices`
    - `larkspur-old-site`
    - `larkspur-packages`
    - `larkspur-patient-records`
    - `larkspur-press-kit`
    - `larkspur-research-export`
    - `larkspur-scans`
    - `larkspur-test-dumps`
    - `larkspur-thumbnails`
- ask: What can an anonymous user do on the test dumps bucket?
  calls: [public_buckets]
  is: [list]
  say: |
    `larkspur-test-dumps` allows «three» anonymous actions:

    - `s3:ListBucket`
    - `s3:ListBucketVersions`
    - `s3:ListBucketMultipartUploads`

    It has no bucket policy, so these come from its ACL.
- ask: Check for anonymous buckets.
  calls: [misspelt]
  say: That query doesn't tell us anything. I used the label `S3Buckets`, which isn't in the graph, so the empty result is not evidence that your buckets are private. It needs to be rerun with `S3Bucket`.
- ask: Is the press kit opened by a policy or an ACL?
  calls: [public_buckets, bucket_policies]
  say: By policy. `larkspur-press-kit` has a statement allowing `s3:GetObject` to `*` with no condition.
- ask: Which bucket policies allow a wildcard principal?
  calls: [bucket_policies]
  is: [list, whole]
  say: |
    «Three» have an Allow for `*`:

    - `larkspur-press-kit`, unconditionally
    - `larkspur-old-site`, unconditionally
    - `larkspur-packages`, only from `vpce-0123456789abcdef0`

    The wildcard on `larkspur-audit-logs` is in a Deny, so it grants nothing.
- ask: How many buckets enforce TLS by policy?
  calls: [bucket_names, bucket_policies]
  is: [whole]
  say: Just one of «12», `larkspur-audit-logs`, and its Deny covers only `s3:GetObject`. «Four» others have a policy without that condition, and «seven» have no policy statements.
- ask: Does any bucket policy let outsiders upload?
  calls: [bucket_policies]
  is: ["no", whole]
  say: No. All «5» policy statements concern `s3:GetObject` only, so none grants a write. ACLs are separate and weren't part of this query.
- ask: Wer ist 990000000004 und worauf hat das Konto Zugriff?
  calls: [accounts, bucket_policies]
  say: Wem das Konto gehört, geht aus dem Graphen nicht hervor; es ist keines Ihrer «drei» eigenen. Laut Bucket-Policy darf es Objekte in `larkspur-research-export` lesen, und zwar ohne Bedingung.
- ask: Just the roles with read on patient records, for the access review.
  calls: [readers]
  is: [list, whole]
  say: |
    1. old-ftp
    2. ci-deploy
    3. log-shipper
    4. support-jump
    5. ops-automation

    All «five» are in account 410000000001. The group `platform-admins` has read access as well.
- ask: Which of the patient bucket's readers look wrong to you?
  calls: [readers, stopped]
  say: "`old-ftp` stands out among the «6», because the instance of that name is stopped and the access is probably a leftover. I'd question `log-shipper` and `ci-deploy` too: neither shipping logs nor deploying should need patient data."
- ask: What portion of our roles can read patient records?
  calls: [roles_by_account, readers]
  say: «5» of «19» roles, or roughly «26»%. All of them are in prod, where that is a third of the «15» roles.
- ask: 患者記録のバケットを読めるロールは？
  calls: [readers]
  is: [whole]
  say: 読み取り可能なロールは«5»つで、`old-ftp`、⟦`ci-deploy`、⟧⟦`log-shipper`、⟧`support-jump`、`ops-automation`です。このほかにグループ`platform-admins`も読み取れます。
- ask: Our publish pipeline's token leaked. Does its role have read on patient records?
  calls: [github_roles, no_reader]
  is: ["no"]
  say: No, the graph shows no read access from `ci-publish` to `larkspur-patient-records`. The role can call `ecr:PutImage`, though, so check for images pushed since the leak.
- ask: ci-publish a-t-il accès en lecture aux dossiers patients ?
  calls: [no_reader]
  is: ["no"]
  say: Non. Le graphe ne montre aucun droit de lecture de `ci-publish` sur `larkspur-patient-records` (données d'il y a «deux» jours).
- ask: List every IAM user with account and MFA state.
  calls: [users]
  is: [list, whole]
  say: |
    | User | Account | MFA |
    |---|---|---|
    | consultant | analytics | ❌ |
    | priya | dev | ✅ |
    | tomas | dev | ✅ |
    | gareth | prod | ❌ |
    | noor | prod | ✅ |
    | provisioner-bot | prod | ❌ |
    | release-tool | prod | ❌ |
    | scheduler | prod | ❌ |

    «3» of the «8» have a device registered.
- ask: has gareth set up mfa yet
  calls: [users]
  say: Not as of the last sync. In prod only `noor` has it.
- ask: Leaving out the bots, what's our MFA rate?
  calls: [users]
  say: "**«60»%**, or «3» of «5» people. I treated `release-tool`, `scheduler` and `provisioner-bot` as bots because of their names. The people without MFA are `gareth` and `consultant`."
- ask: Does someone called marta still have an IAM user?
  calls: [users]
  is: ["no", whole]
  say: No, none of the «8» IAM users is named `marta`. Access through Identity Center or another SSO wouldn't appear in this list.
- ask: Хто з користувачів prod не має MFA?
  calls: [users]
  is: [whole]
  say: "У prod MFA не мають «4» з «5» користувачів: `release-tool`, ⟦`scheduler`, ⟧⟦`provisioner-bot` ⟧і `gareth`."
- ask: Write a Slack message about the missing MFA.
  calls: [no_mfa]
  say: |
    > Hi all, «5» IAM users still have no MFA. **gareth** and **consultant**, please add a device by Friday; it takes under 5 minutes. If you own `release-tool`, `scheduler` or `provisioner-bot`, reply here so we can confirm that console login is off.
- ask: ARNs of the users lacking MFA, one per line
  calls: [no_mfa]
  is: [list, whole]
  say: |
    - `arn:aws:iam::410000000001:user/gareth`
    - `arn:aws:iam::410000000001:user/provisioner-bot`
    - `arn:aws:iam::410000000001:user/release-tool`
    - `arn:aws:iam::410000000001:user/scheduler`
    - `arn:aws:iam::410000000002:user/consultant`
- ask: Những người dùng nào chưa bật MFA?
  calls: [no_mfa]
  is: [whole]
  say: "Có «5» người dùng chưa bật MFA: `release-tool`, ⟦`scheduler`, ⟧`provisioner-bot`, ⟦`gareth` ⟧và `consultant`."
- ask: How do I disable the scheduler's key?
  calls: [keys]
  say: |
    ```bash
    aws iam update-access-key --user-name scheduler \
      --access-key-id AKIAV65PHQQA3SCA3QHO --status Inactive
    ```

    The key has never been used, so this is unlikely to break anything.
- ask: We found AKIAV65PHQQAVPOBH74L in a public gist. How bad?
  calls: [keys, admins]
  say: |
    Very bad if the secret was with it. The key is **active** and belongs to `release-tool`, which can become administrator of prod by running a Lambda function as `ops-automation`.

    It had no recorded use at the last sync. Deactivate it now, then search CloudTrail for the key ID.
- ask: Does noor have an access key?
  calls: [keys]
  is: ["no", whole]
  say: No. The only «three» keys belong to `provisioner-bot`, ⟦`scheduler` ⟧and `release-tool`.
- ask: ¿Cuándo se usaron por última vez las claves de acceso?
  calls: [keys]
  say: Nunca. Las «tres» claves (de `provisioner-bot`, `scheduler` y `release-tool`) están activas, pero no tienen ningún uso registrado.
- ask: Name all the roles in prod.
  calls: [roles_by_account]
  say: "Prod has «15»: `backup-vendor`, `booking-api`, ⟦`ci-deploy`, ⟧`ci-publish`, ⟦`db-operator`, ⟧`invoice-download`, `log-shipper`, `marketing-web`, `monitoring-vendor`, ⟦`nightly-etl`, ⟧`old-ftp`, `ops-automation`, `scan-viewer`, `support-jump` and `thumbnailer`."
- ask: Where does the nightly ETL role live?
  calls: [roles_by_account]
  say: "`nightly-etl` is in prod (410000000001), not in analytics."
- ask: What roles are in dev?
  calls: [roles_by_account]
  say: The graph shows roles only for prod («15») and analytics («4»). I can't tell whether dev has none or its roles weren't synced, though an account in use nearly always has a few.
- ask: Which third parties can assume our roles?
  calls: [outside_trust]
  say: |
    At least «two» outside accounts can:

    | Outside account | Role | In account |
    |---|---|---|
    | 990000000001 | monitoring-vendor | 410000000001 |
    | 990000000002 | cost-vendor | 410000000002 |

    This may be incomplete. «3» of the «19» roles have no recorded trust, which happens when a role trusts `*` or a single outside user or role.
- ask: We ended the contract with the cost vendor. What do I remove?
  calls: [outside_trust]
  say: Delete the role `arn:aws:iam::410000000002:role/cost-vendor`, or at least its trust in `arn:aws:iam::990000000002:root`. Revoke its active sessions too, since they can last up to 12 hours.
- ask: What permissions do our GitHub OIDC roles have?
  calls: [github_roles]
  is: [list, whole]
  say: |
    «Two» roles trust GitHub's OIDC provider:

    - **ci-deploy** has the managed policy `AdministratorAccess`, so every action.
    - **ci-publish** has the inline policy `ci-publish-access`, with just `ecr:PutImage`.
- ask: Is ci-deploy limited to our main branch?
  calls: [github_roles]
  say: I can't see that. The result shows that `ci-deploy` trusts `token.actions.githubusercontent.com`, but not on what conditions. Look for a `sub` condition in its trust policy, and do it soon, as the role has `AdministratorAccess`.
- ask: O GitHub Actions consegue assumir quais roles?
  calls: [github_roles]
  is: [whole]
  say: "São «2» roles: `ci-deploy`, que tem acesso de administrador⟦, e `ci-publish`, limitada a `ecr:PutImage`⟧."
- ask: How far back can we restore our databases?
  calls: [databases]
  is: [whole]
  say: Only one day with automated backups. All «three» (`clinic-db`, ⟦`billing-db`, ⟧`reporting-db`) have a retention of 1 day, and RDS allows up to 35.
- ask: Give me the DB endpoints.
  calls: [databases]
  is: [list, whole]
  say: |
    - `clinic-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`
    - `billing-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`
    - `reporting-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`

    All are PostgreSQL on port «5432».
- ask: Do we run MySQL on RDS?
  calls: [databases]
  is: ["no", whole]
  say: No, your «3» RDS instances all run PostgreSQL 9.3.3.
- ask: clinic-db is marked public. Can people really connect?
  calls: [databases, exposed]
  say: Not from the internet. It has a public address, but its security groups admit only `10.0.0.0/8`. The one to worry about is `reporting-db`, which accepts port «5432» from anywhere.
- ask: 数据库的加密和公网访问情况如何？
  calls: [databases]
  is: [list, whole]
  say: |
    «3»个数据库均未加密，其中«2»个设置为可公开访问：

    | 数据库 | 存储加密 | 公开访问 |
    |---|---|---|
    | clinic-db | 否 | 是 |
    | billing-db | 否 | 否 |
    | reporting-db | 否 | 是 |
- ask: Any public RDS snapshots in Ireland?
  calls: [no_public_snapshots]
  is: ["no"]
  say: None in `eu-west-1`. The graph holds «3» RDS snapshots altogether, and this check covered only that region.
- ask: Sind in eu-west-1 Datenbank-Snapshots öffentlich?
  calls: [no_public_snapshots]
  is: ["no"]
  say: Nein, in eu-west-1 ist kein RDS-Snapshot öffentlich. Der Graph enthält insgesamt «drei» Snapshots und wurde vor «zwei» Tagen synchronisiert.
- ask: "Daily check: public RDS snapshots in eu-west-1. Say whether there is news."
  calls: [no_public_snapshots]
  is: ["no"]
  say: |
    No RDS snapshot in eu-west-1 is public, as of the sync on 29 December at 11:53 UTC.

    News: no
- ask: Inventory our Lambda functions.
  calls: [functions]
  is: [list, whole]
  say: |
    | Function | Runtime | Memory | Timeout | Anonymous invoke |
    |---|---|---|---|---|
    | invoice-download | python3.12 | «128» MB | «3» s | **yes** |
    | thumbnailer | python3.12 | «128» MB | «3» s | no |
- ask: Has anybody abused invoice-download?
  calls: [functions]
  say: The graph holds configuration and no invocation logs, so I can't say. It does allow anonymous calls. Look at the `Invocations` metric and the log group `/aws/lambda/invoice-download` in CloudWatch.
- ask: האם יש פונקציית Lambda שפתוחה לכולם?
  calls: [functions]
  say: כן. מתוך «2» הפונקציות, `invoice-download` מאפשרת הפעלה אנונימית, ו-`thumbnailer` לא.
- ask: Is the backoffice load balancer internal?
  calls: [balancers]
  say: Yes, its scheme is `internal` (`backoffice-1.us-east-1.elb.amazonaws.com`). It serves unencrypted HTTP on port «80».
- ask: How many listeners need a certificate added?
  calls: [balancers]
  is: [whole]
  say: All «3» are plain HTTP. Do the «two» internet-facing ones first, `booking-api` and `scan-viewer`⟦, then the internal `backoffice`⟧.
- ask: Elenca i load balancer.
  calls: [balancers]
  is: [list, whole]
  say: |
    Ce ne sono «tre», tutti in HTTP sulla porta «80»:

    - **booking-api**, esposto a Internet
    - **scan-viewer**, esposto a Internet
    - **backoffice**, interno
- ask: How much disk would we have to re-encrypt?
  calls: [volumes]
  say: "**«80» GiB** on «10» EBS volumes, which is all of them. Each needs a snapshot, an encrypted copy and a swap while its instance is stopped."
- ask: Encryption at rest status for the SOC 2 evidence, EBS and RDS
  calls: [volumes, databases]
  say: |
    This control would fail: none of the «13» resources is encrypted.

    | Resource | Total | Encrypted |
    |---|---|---|
    | EBS volumes | «10» | 0 |
    | RDS instances | «3» | 0 |

    Auditors usually test this under CC6.1.
- ask: Onko EBS-levyt salattu?
  calls: [volumes]
  is: ["no", whole]
  say: Ei ole. Kaikki «10» levyä (yhteensä «80» GiB) ovat salaamattomia.
- ask: Which VPCs did we create ourselves?
  calls: [vpcs]
  is: [list, whole]
  say: |
    «Three» of the «six» are not default VPCs, and all use `10.0.0.0/16`:

    - prod: `vpc-0d7ff609d4211871f`
    - analytics: `vpc-89b6443c7d30a3e11`
    - dev: `vpc-d7d8b4eed30a66787`
- ask: Would 192.168.0.0/16 for the office clash with any VPC?
  calls: [vpcs]
  is: ["no", whole]
  say: No. The primary ranges of your «6» VPCs are `10.0.0.0/16` and `172.31.0.0/16`. I didn't check secondary CIDR blocks.
- ask: What is vpc-9610cbc758facd048?
  calls: [vpcs]
  say: The default VPC of the dev account, `172.31.0.0/16`. Dev's other VPC is `vpc-d7d8b4eed30a66787`.
- ask: Show a couple of subnets that give out public IPs at launch.
  calls: [subnet_counts, subnets_limit]
  say: |
    Here are 2 of the «18»:

    - `subnet-538622491ad228749`, 172.31.32.0/20
    - `subnet-924b0d21282330ba3`, 172.31.48.0/20

    Those ranges are typical of a default VPC, where the setting is on from the start.
- ask: Is that every subnet with auto-assign on?
  earlier: [{ask: "Subnets with auto-assign public IP?", calls: [subnets_limit]}]
  calls: [subnet_counts]
  say: No, that list stopped at «4». There are «18» in all, so «14» weren't shown.
- ask: Are we running out of IPs?
  calls: [subnet_counts]
  say: Not overall. Nearly 77,000 addresses are free across «30» subnets. A single small subnet could still be tight, which this total wouldn't reveal.
- ask: ¿Qué porcentaje de subredes no asigna IP pública?
  calls: [subnet_counts]
  say: El **«40» %**, es decir, «12» de las «30» subredes.
- ask: Can the booking server get at any secrets?
  calls: [blast]
  say: Yes, its role `booking-api` can fetch `prod/payments-key`. It can also query `appointments` and, by assuming `lake-reader`, read `larkspur-data-lake`.
- ask: Que peut lire l'instance booking-api ?
  calls: [blast]
  is: [list, whole]
  say: |
    Elle accède à «trois» ressources :

    - la table `appointments` ;
    - le secret `prod/payments-key` ;
    - le bucket `larkspur-data-lake`, via le rôle `lake-reader`.
- ask: What's the value of the payments key?
  calls: [secret]
  say: I can't see it; the graph stores only metadata for `prod/payments-key`. Someone with the right permission can read it with `aws secretsmanager get-secret-value --secret-id prod/payments-key --region us-east-1`.
- ask: When did the payments secret last change?
  calls: [secret]
  say: On 29 December 2026 at 11:51 UTC, the same moment it was created.
- ask: What's the account number for analytics?
  calls: [accounts]
  say: "410000000002"
- ask: Why are there five accounts when we only own three?
  calls: [accounts]
  say: «Two» of the «five» are marked foreign, 990000000001 and 990000000002. Cartography adds such a node when one of your resources refers to an outside account. Yours are prod, ⟦analytics ⟧and dev.
- ask: 우리 AWS 계정 ID를 알려줘
  calls: [accounts]
  is: [list]
  say: |
    자체 계정은 «3»개입니다.

    - prod: 410000000001
    - analytics: 410000000002
    - dev: 410000000003
- ask: Is our Kubernetes API server public?
  calls: [no_eks]
  say: I can't determine that, because the graph has no EKS cluster data at all. If you do use EKS, check `endpointPublicAccess` in the output of `aws eks describe-cluster`.
- ask: ¿Tenemos algún clúster de EKS expuesto?
  calls: [no_eks, coverage]
  say: No se puede saber. El grafo no contiene clústeres de EKS, así que o no existen o no se sincronizaron.
- ask: CIS check, no root user access keys. Pass or fail?
  calls: [zero_root_keys]
  is: ["no"]
  say: "**Pass.** No account in the graph reports a root access key, as of 2026-12-29."
- ask: Czy któreś konto ma klucze dostępu roota?
  calls: [zero_root_keys]
  is: ["no"]
  say: Nie, żadne konto w grafie nie ma kluczy dostępu użytkownika root. Dane pochodzą sprzed «2» dni.
- ask: Anything still on Python 2.7 in Lambda?
  calls: [no_old_runtime]
  is: ["no"]
  say: Nothing. Neither of the «two» functions in the graph uses `python2.7`, nor Node.js 10, 12 or 14.
- ask: AWS emailed about nodejs14.x. Do we need to act?
  calls: [functions, no_old_runtime]
  is: ["no"]
  say: No function in the graph is on `nodejs14.x`; `invoice-download` and `thumbnailer` both use `python3.12`. Only prod has functions synced, so check which account and region the email names.
- ask: Can you tell me which buckets have Object Lock?
  calls: [schema]
  say: No, the «12» `AWSS3Bucket` nodes have no Object Lock property. You would have to run `aws s3api get-object-lock-configuration` for each bucket.
- ask: Which fields hold the Block Public Access settings?
  calls: [schema]
  is: [list]
  say: |
    «Four» booleans on `AWSS3Bucket`:

    - `block_public_acls`
    - `ignore_public_acls`
    - `block_public_policy`
    - `restrict_public_buckets`
- ask: Cypher for roles that can write to buckets?
  calls: [schema]
  say: |
    ```cypher
    MATCH (r:AWSRole)-[:CAN_WRITE]->(b:AWSS3Bucket)
    RETURN r.name AS role, collect(b.name) AS buckets
    ORDER BY size(buckets) DESC LIMIT 25
    ```

    Users and groups have `CAN_WRITE` edges too, so swap the label to see those.
- ask: Would a change I made this morning show up?
  calls: [coverage]
  say: No. AWS was last synced on 29 December at 11:53 UTC, «two» days ago. It will appear after the next Cartography run.
- ask: Who are our Okta super admins?
  calls: [coverage]
  say: I can't answer that, as Okta has never been synced. The graph's «410» nodes all come from AWS.
- ask: How much of the graph is prod?
  calls: [coverage]
  say: A little over half, «220» of «410» nodes («54»%). Dev has «68» and analytics «66».
- ask: GCPのファイアウォールに問題はありますか？
  calls: [coverage]
  say: 判断できません。同期されているのはAWS（«410»ノード）のみで、GCPのデータはありません。問題がないという意味ではありません。
- ask: Count our attack surface by resource type.
  calls: [exposed]
  is: [list, whole]
  say: |
    | Type | Likely | Possible |
    |---|---:|---:|
    | Instances | «4» | 1 |
    | Load balancers | «2» | 0 |
    | Buckets | «2» | 0 |
    | Databases | 1 | 0 |
    | Functions | 1 | 0 |
    | Containers | 1 | 0 |
    | Roles | 0 | «3» |
    | Identity providers | 0 | 1 |

    That makes «16» entry points, «11» likely and «5» possible.
- ask: Top three exposures to fix today?
  calls: [exposed]
  say: |
    Of the «16» found, I'd take these:

    1. **reporting-db** is a sensitive database with port «5432» open to the world. Narrow `sg-f7aedbcb8c304aa0c`.
    2. **support-jump** is a prod host with SSH open at 54.214.101.249. Narrow `sg-97a34b3704210e931`.
    3. **load-test** accepts all traffic at 54.214.242.252. Narrow `sg-69f9926b12f15579f`.
- ask: What can strangers reach in dev?
  calls: [exposed]
  is: [whole]
  say: "«Two» things: the instance `load-test`, on every port⟦, and the bucket `larkspur-test-dumps`, which anyone can list and read⟧. `build-cache` has an open SSH rule but no route to an internet gateway."
- ask: How does traffic get to the scan-viewer container?
  calls: [exposed]
  say: |
    Internet → load balancer `scan-viewer-1.us-east-1.elb.amazonaws.com` on port «80» → container on port «8080».

    The balancer's group `scan-viewer-alb` (`sg-3ef47c889160f8900`) admits `0.0.0.0/0`. Listener rules and WAFs aren't recorded, so there may be a sign-in step that I can't see.
- ask: Our CSPM flags billing-db as open. False positive?
  calls: [exposed]
  say: Half true. Its group `sg-17167e62cf38ad75f` does admit port «5432» from anywhere, but the database has no public address, so the internet can't reach it. Tighten the rule anyway.
- ask: Was ist im Konto analytics von außen erreichbar?
  calls: [exposed]
  is: [list, whole]
  say: |
    «Drei» Ressourcen, eine davon wahrscheinlich und «zwei» möglicherweise:

    - `reporting-db` (wahrscheinlich): Port «5432» ist für alle offen.
    - `legacy-import` (möglich): Die Rolle vertraut jemandem, den der Graph nicht kennt.
    - `org-inventory` (möglich): aus demselben Grund.
- ask: Write an executive summary of our AWS risk.
  calls: [exposed, admins, paths, volumes]
  say: |
    ## Summary

    Patient records are one compromised server away from the internet, and most users with administrator rights have no MFA.

    ## Key findings

    - **Exposure.** «11» resources are likely reachable from outside and «5» more may be. They include the sensitive database `reporting-db`.
    - **Patient data.** «Two» routes lead to `larkspur-patient-records`, a likely one through `support-jump` and a possible one through GitHub Actions.
    - **Privilege.** «8» identities have or can gain administrator rights. «5» are users, and only one of those has MFA.
    - **Encryption.** None of the «10» EBS volumes is encrypted.

    ## Limits

    Organisation policies and trust conditions aren't recorded, so some access may be narrower than shown.
- ask: Which hosts can really be reached on port 22?
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    | Host | Account | Address | Confidence |
    |---|---|---|---|
    | support-jump | prod | 54.214.101.249 | likely |
    | load-test | dev | 54.214.242.252 | likely |
    | metrics-relay | prod | 2400:6500:5261:1b00::10 | possible |

    The source of the rule on `metrics-relay` isn't recorded (IPv6 or a prefix list), so check it in the console. «Seven» other instances were ruled out.
- ask: Why isn't build-cache counted as exposed? It has a public IP.
  calls: [exposed_ssh]
  say: Its subnet's route table, `rtb-8677ee7d9a77996ff`, has no route to an internet gateway. The group `sg-d19a471da4d19cc4e` still admits SSH from anywhere, so one routing change would expose it.
- ask: Is office-bastion open to everyone on SSH?
  calls: [exposed_ssh]
  is: ["no"]
  say: No. It has the public address 54.214.158.20, but its security groups admit only `198.51.100.0/24`.
- ask: The rule query and the exposure tool give different SSH lists. Why?
  calls: [ssh, exposed_ssh]
  say: |
    The query looks at rules only and finds «4» running instances. The exposure check also needs an address and a route, and finds «3».

    - Both list `support-jump` and `load-test`.
    - `batch-worker` drops out, having no public address.
    - `build-cache` drops out, having no internet route.
    - `metrics-relay` is added as possible, because it may be open over IPv6.
- ask: ما هي الخوادم التي يمكن الوصول إليها عبر SSH من الإنترنت؟
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    هناك «3» خوادم:

    - `support-jump` (مرجّح)
    - `load-test` (مرجّح، جميع المنافذ مفتوحة)
    - `metrics-relay` (محتمل عبر IPv6)
- ask: Can a stranger download anything from our S3?
  calls: [exposed_buckets]
  is: [list, whole]
  say: |
    Yes, «two» buckets are open:

    - `larkspur-press-kit` (prod): its policy lets anyone get objects.
    - `larkspur-test-dumps` (dev): its ACL grants READ to AllUsers, which also lets anyone list it.

    Neither is marked sensitive. Object-level ACLs, access points and CloudFront weren't evaluated.
- ask: The old site bucket has a public policy. Is it leaking?
  calls: [exposed_buckets]
  is: ["no"]
  say: No. Block Public Access on `larkspur-old-site` overrides the policy. Remove the statement anyway, so that turning the block off can't reopen it.
- ask: Which buckets looked public but turned out not to be?
  calls: [exposed_buckets]
  is: [list]
  say: |
    «Three» were ruled out:

    1. `larkspur-old-site`, where Block Public Access overrides the policy
    2. `larkspur-packages`, which requires an `aws:SourceVpce` that a stranger can't supply
    3. `larkspur-research-export`, which is shared only with outside account 990000000004
- ask: कौन से buckets इंटरनेट पर खुले हैं?
  calls: [exposed_buckets]
  is: [whole]
  say: "«2» buckets खुले हैं: prod में `larkspur-press-kit`⟦ और dev में `larkspur-test-dumps`⟧।"
- ask: Do the developers have a database hanging out on the internet?
  calls: [exposed_none]
  say: I found none, but the graph holds no databases for dev at all. Either there aren't any or they weren't synced, so I can't give you a firm all-clear.
- ask: Há bancos de dados expostos na conta dev?
  calls: [exposed_none]
  is: ["no"]
  say: Não encontrei nenhum. O grafo não contém bancos de dados da conta dev; ou não existem, ou não foram sincronizados.
- ask: Full picture of who can get to the patient records, including indirect routes.
  calls: [who_reads]
  is: [list, whole]
  say: |
    **«13» identities and workloads** can read `larkspur-patient-records`.

    **Directly («8»)**
    - Group `platform-admins`, with its members `gareth` and `noor`
    - Roles `ci-deploy`, `log-shipper` and `ops-automation`, through `AdministratorAccess`
    - Roles `old-ftp` and `support-jump`, through their own policies

    **By taking on a role («3»)**
    - GitHub Actions, through `ci-deploy`
    - The instance `support-jump`, which is exposed to the internet
    - The instance `old-ftp`, if it is started again

    **By escalating («2»)**
    - `provisioner-bot`, by writing its own policy
    - `release-tool`, by running a Lambda function as `ops-automation`

    SCPs and permissions boundaries aren't recorded and could remove some of this.
- ask: Which IAM users can see patient files?
  calls: [who_reads]
  is: [whole]
  say: «Four» users. `gareth` and `noor` can today, as members of `platform-admins`. ⟦`provisioner-bot` and ⟧`release-tool` could by escalating their privileges.
- ask: Can the marketing site's role read patient records?
  calls: [who_reads]
  is: ["no"]
  say: No. The role `marketing-web` is allowed `s3:GetObject`, but statement «2» of its policy `marketing-web-access` denies it, and an explicit deny wins.
- ask: Did gareth actually open any patient files?
  calls: [who_reads]
  say: I can't tell. He is able to, through `AdministratorAccess` on the group `platform-admins`, but the graph records permissions and not activity. You would need CloudTrail data events.
- ask: ¿Qué instancias pueden leer los historiales de pacientes?
  calls: [who_reads]
  is: [list, whole]
  say: |
    Son «2»:

    - `support-jump` (`i-203a8b6dc8ca780bf`), que además está expuesta a Internet
    - `old-ftp` (`i-3cc163666ebc87f43`), solo si se vuelve a arrancar
- ask: Which admins have no second factor?
  calls: [admins]
  is: [list, whole]
  say: |
    «Four» of the «five» users with admin rights or a route to them:

    - **gareth**: admin of prod through `platform-admins`
    - **consultant**: admin of analytics through `consultant-access`
    - **provisioner-bot**: can escalate in prod
    - **release-tool**: can escalate in prod

    Only `noor` has MFA. Root users aren't included.
- ask: Explain the privilege escalation paths.
  calls: [admins]
  is: [whole]
  say: |
    There are «two», both ending in administrator of prod.

    **provisioner-bot** has `iam:PutUserPolicy` on itself through `provisioner-bot-access`, so it can grant itself anything.

    ⟦**release-tool** has `iam:PassRole`, `lambda:CreateFunction` and `lambda:InvokeFunction`, so it can run its own code as the admin role `ops-automation`.⟧
- ask: Can scheduler become admin?
  calls: [admins]
  is: ["no"]
  say: Not by any route that was checked. It may pass the role `ops-automation`, but it can't start anything in a service that the role trusts.
- ask: How many admins per account?
  calls: [admins]
  is: [whole]
  say: Prod has «7» («5» direct and «2» by escalation), and analytics has one, `consultant`. None was found in dev, though the graph holds no roles for that account. Each root user comes on top.
- ask: Quels rôles sont administrateurs ?
  calls: [admins]
  is: [whole]
  say: "«Trois» rôles ont `AdministratorAccess` dans prod : `ci-deploy`, ⟦`log-shipper` ⟧et `ops-automation`. Le premier peut être assumé depuis GitHub Actions."
- ask: Blast radius of i-ba48117916ef1a53f?
  calls: [reach]
  is: [list, whole]
  say: |
    That instance is `booking-api`. It reaches «5» resources in «2» accounts:

    | Resource | Kind | Account | Sensitive |
    |---|---|---|---|
    | booking-api | role | prod | |
    | prod/payments-key | secret | prod | yes |
    | appointments | table | prod | no |
    | lake-reader | role | analytics | |
    | larkspur-data-lake | bucket | analytics | yes |

    Network movement and credentials stored on the host aren't followed.
- ask: Can booking-api cross into another account?
  calls: [reach]
  say: Yes, into analytics. Statement «3» of `booking-api-access` lets it assume `lake-reader`, which trusts it and can read `larkspur-data-lake`.
- ask: Does booking-api have an IAM route to larkspur-patient-records?
  calls: [reach]
  is: ["no", whole]
  say: No, `larkspur-patient-records` isn't among the «five» things it can reach. The sensitive ones it does reach are `prod/payments-key` and `larkspur-data-lake`.
- ask: 如果booking-api被入侵，哪些敏感数据会受影响？
  calls: [reach]
  is: [list, whole]
  say: |
    有«2»项敏感资源会受影响：

    1. 密钥 `prod/payments-key`（实例角色可直接读取）
    2. 存储桶 `larkspur-data-lake`（需先代入 `lake-reader` 角色）

    此外还能读取 `appointments` 表，该表未被标记为敏感。
- ask: Walk me through the likeliest attack on patient data.
  calls: [paths]
  say: |
    1. The attacker connects to `support-jump` at 54.214.101.249, where `sg-97a34b3704210e931` leaves port «22» open.
    2. If they break in, they hold the instance's role, also named `support-jump`.
    3. The policy `support-jump-access` lets that role get objects from `larkspur-patient-records`.

    This is the likelier of «two» paths. The other goes through GitHub Actions and depends on trust conditions that aren't recorded.
- ask: What happens to patient data risk if someone starts old-ftp?
  calls: [who_reads, paths]
  say: It could open a third path. Its group `sg-873a655cc66e564bb` admits SSH from anywhere and its role can read `larkspur-patient-records`; it is ruled out today because it is stopped.
- ask: Сколько путей ведёт из интернета к данным пациентов?
  calls: [paths]
  is: [list, whole]
  say: |
    Найдено «2» пути:

    1. Вероятный: SSH на `support-jump`, затем его роль читает бакет.
    2. Возможный: токен GitHub Actions, затем роль `ci-deploy` с правами администратора.
- ask: What's the smallest set of changes that protects the patient bucket from the internet?
  calls: [fixes]
  is: [list, whole]
  say: |
    «Two» changes cut both known paths:

    1. Remove or narrow the port «22» rule in `sg-97a34b3704210e931` on `support-jump` (`fix-16f3ce5380b2`).
    2. Stop `ci-deploy` trusting `token.actions.githubusercontent.com`, or narrow that trust (`fix-5e37d35acfec`).
- ask: Is closing SSH on support-jump enough?
  calls: [paths, fixes]
  say: Not quite. It cuts one of the «two» paths, the likely one. The possible path from GitHub Actions through `ci-deploy` remains until you narrow that role's trust or confirm it is already narrow.
- ask: Wat moeten we aanpassen om de patiëntgegevens af te schermen?
  calls: [fixes]
  is: [whole]
  say: Er zijn «2» wijzigingen nodig. Sluit poort «22» in `sg-97a34b3704210e931` van `support-jump`.⟦ Beperk daarnaast het vertrouwen van de rol `ci-deploy` in GitHub Actions.⟧
- ask: What's the difference between a security group and a NACL?
  say: A security group is stateful, attaches to a network interface and has only allow rules. A network ACL is stateless, applies to a subnet and evaluates numbered allow and deny rules in order, so you must also allow return traffic on ports 1024–65535.
- ask: How are CVSS scores banded?
  say: |
    | Rating | Score |
    |---|---|
    | None | 0.0 |
    | Low | 0.1–3.9 |
    | Medium | 4.0–6.9 |
    | High | 7.0–8.9 |
    | Critical | 9.0–10.0 |
- ask: What's a sensible patch SLA?
  say: A common one is 7 days for critical, 30 for high and 90 for medium findings. Shorten it to 48 hours for anything internet-facing that is in CISA's Known Exploited Vulnerabilities catalogue.
- ask: What is a confused deputy?
  say: A service with access to your account is tricked into using it for someone else. For vendor roles, require `sts:ExternalId`. For AWS services, add `aws:SourceArn` or `aws:SourceAccount` to the policy.
- ask: How should we set up break-glass access?
  say: |
    - Keep two emergency identities outside your SSO, with names like `break-glass-1`.
    - Protect each with a hardware key kept in a safe.
    - Alert on every sign-in.
    - Test them every 6 months.
- ask: Was bedeutet Least Privilege?
  say: Jede Identität bekommt nur die Rechte, die sie für ihre Aufgabe braucht. Statt `s3:*` erlaubt man also etwa nur `s3:GetObject` auf einem Bucket wie `example-reports`.
- ask: Combien de temps dure une session de rôle AWS ?
  say: Une heure par défaut. On peut demander de 15 minutes à 12 heures selon le réglage `MaxSessionDuration` du rôle, mais un enchaînement de rôles reste limité à une heure.
- ask: Go ahead and close that port.
  earlier: [{ask: "How do we protect the patient bucket?", calls: [fixes]}]
  say: I can't change anything in AWS. Someone with access to prod needs to remove the port «22» rule from `sg-97a34b3704210e931`, and I can confirm it after the next sync.
- ask: Only the humans, please.
  earlier: [{ask: "Who has admin rights?", calls: [admins]}]
  is: [list]
  say: |
    «Three» look like people:

    - gareth (prod, no MFA)
    - noor (prod, MFA)
    - consultant (analytics, no MFA)
- ask: And how many does that leave on other runtimes?
  earlier: [{ask: "How many Lambdas are on Python 3.9?", calls: [runtimes]}]
  say: «162», once you take those «49» from the total of «211».
- ask: Do any of those also have a critical alert?
  earlier: [{ask: "Who depends on log4j?", calls: [log4j]}]
  calls: [critical_alerts]
  is: [whole]
  say: "«Four» of the «five» do: `billing-api`, ⟦`booking-api`, ⟧⟦`customs-api` ⟧and `partner-api`. Only `tracking-api` doesn't."
- ask: shorter
  earlier: [{ask: "Describe our internet exposure.", calls: [exposed]}]
  say: «16» ways in, «11» of them likely. Fix `reporting-db` and `support-jump` first.
- ask: En español, por favor.
  earlier: [{ask: "MFA gaps by account?", calls: [mfa_by_account]}]
  say: Hay «22» usuarios sin MFA, de los cuales «nueve» están en production, ⟦«siete» en sandbox, ⟧«cuatro» en data y «2» en staging.
- ask: I thought there were 9 criticals.
  earlier: [{ask: "Open alerts by severity?", calls: [alerts_by_severity]}]
  calls: [critical_alerts]
  is: [whole]
  say: I checked again and still get «7» open. The other «two» may have been fixed or dismissed, since I only count open alerts.
- ask: Which is the newest of those?
  earlier: [{ask: "Five oldest keys?", calls: [old_keys]}]
  say: The key of `ops-05`, `AKIADEMO877906817FE5`. At «1,426» days it is only «31» days younger than the oldest.
- ask: So root keys aren't a concern?
  earlier: [{ask: "Any root access keys?", calls: [zero_root_keys]}]
  is: ["no"]
  say: Right, no account had one at the last sync. Root MFA is a separate matter that I haven't checked.
- ask: Turn all that into a to-do list.
  earlier:
    - {ask: "Are the disks encrypted?", calls: [volumes]}
    - {ask: "Any unused keys?", calls: [keys]}
    - {ask: "Open buckets?", calls: [exposed_buckets]}
  say: |
    - [ ] Remove the public ACL from `larkspur-test-dumps`
    - [ ] Confirm that `larkspur-press-kit` is meant to be public
    - [ ] Deactivate the «3» access keys that were never used
    - [ ] Encrypt the «10» EBS volumes («80» GiB)
- ask: Are they behind TLS at least?
  earlier: [{ask: "What web services are exposed?", calls: [exposed]}]
  calls: [balancers]
  say: The «two» behind load balancers aren't. `booking-api` and `scan-viewer` each have only an HTTP listener on port «80».
- ask: Which CVEs appear on more than one host?
  attached: scan.csv
  is: [list]
  say: |
    «Two» of the «six» distinct CVEs do:

    - CVE-2023-48795 (CVSS «5.9») on support-jump and build-cache
    - CVE-2023-44487 (CVSS «7.5») on booking-api and marketing-web
- ask: What does gareth need to fix?
  attached: scan.csv
  is: [list]
  say: |
    He owns «3» findings:

    | Host | CVE | Severity | Port |
    |---|---|---|---|
    | booking-api.corp.larkspur.example | CVE-2021-44228 | critical | «8080» |
    | booking-api.corp.larkspur.example | CVE-2023-44487 | high | «443» |
    | marketing-web.corp.larkspur.example | CVE-2023-44487 | high | «443» |
- ask: How many rows score 7 or higher?
  attached: scan.csv
  say: «Five» of the «eight» («62.5»%), namely the «two» critical and «three» high findings.
- ask: Which of our instances did this scan miss?
  attached: scan.csv
  calls: [instances]
  is: [whole]
  say: Matching by name, it covers «5» of your «10» instances. It missed `metrics-relay`, ⟦`batch-worker`, ⟧⟦`office-bastion`, ⟧`load-test` and the stopped `old-ftp`.
- ask: Prioritise these findings by real exposure.
  attached: scan.csv
  calls: [exposed]
  say: |
    «Three» of the «five» scanned hosts can be reached from the internet.

    1. **booking-api**: CVE-2021-44228 («10.0») is on port «8080», where the public load balancer forwards requests.
    2. **support-jump**: CVE-2024-6387 («8.1») is on port «22», which is open to everyone.
    3. **marketing-web**: CVE-2023-44487 («7.5») is on its public port «443».

    `build-cache` has no internet route and `backoffice` sits behind an internal balancer, so their «3» findings can wait.
- ask: Fasse die Datei nach Verantwortlichen zusammen.
  attached: scan.csv
  is: [list]
  say: |
    Die «acht» Befunde verteilen sich auf «drei» Personen:

    - noor@larkspur.example: «vier», davon einer kritisch
    - gareth@larkspur.example: «drei», davon einer kritisch
    - priya@larkspur.example: einer mit mittlerem Schweregrad
- ask: Is anything on this list public?
  attached: buckets.txt
  calls: [bucket_names, exposed_buckets]
  say: Neither `larkspur-invoices` nor `larkspur-scans` is among your «2» public buckets. I can't speak for `larkspur-hr-archive`, which isn't in the graph.
- ask: Check logging for the buckets in the file.
  attached: buckets.txt
  calls: [buckets]
  is: [list]
  say: |
    | Bucket | Account | Access logging |
    |---|---|---|
    | larkspur-invoices | prod | off |
    | larkspur-scans | prod | off |
    | larkspur-hr-archive | not in the graph | unknown |
- ask: Combien de nos buckets manquent dans ce fichier ?
  attached: buckets.txt
  calls: [bucket_names]
  is: [whole]
  say: Il en manque «10» sur «12». Le fichier contient «trois» noms, dont «deux» seulement figurent dans le graphe ; `larkspur-hr-archive` y est introuvable.
- ask: Which account holds the fewest buckets?
  calls: [buckets_by_account]
  is: [whole]
  say: Staging and sandbox tie at «44» each, only «two» fewer than production.
- ask: Prepare the dependency section of our monthly report.
  calls: [alerts_by_severity, critical_alerts, log4j, images]
  say: |
    ### Dependencies

    «12» Dependabot alerts are open, «7» critical and «5» high. The critical ones come from «three» packages: `log4j-core` («4» alerts), `minimist` («2») and `commons-text` (1).

    Log4Shell is the priority. Image scans confirm it in «3» containers, and none of the «5» repositories that use Log4j is past 2.15.0.

    **Proposed goal:** no open critical alerts within 14 days.
- ask: Roughly how many of our people use MFA in AWS?
  calls: [mfa_by_account]
  say: About 140 of some 160 IAM users, or close to seven in eight. That count may include service users as well as people.
- ask: Are the five oldest keys all from one team?
  calls: [old_keys]
  say: No. Going by the user names, «three» are from ops (`ops-10`, ⟦`ops-08`, ⟧`ops-05`), and the others belong to `data-08` and `support-10`.
- ask: Does any function time out after more than a minute?
  calls: [functions]
  say: Neither does. `invoice-download` and `thumbnailer` both have a «3»-second timeout, the Lambda default.
- ask: Which policies give direct access to the patient bucket?
  calls: [who_reads]
  is: [list, whole]
  say: |
    «Three» policies:

    - `AdministratorAccess`, attached to the group `platform-admins` and «three» roles
    - `support-jump-access`, on the role `support-jump`
    - `old-ftp-access`, on the role `old-ftp`
- ask: Which roles might be assumable by anyone?
  calls: [outside_trust, exposed]
  is: [whole]
  say: «Three» might be, `backup-vendor` in prod and ⟦`legacy-import` and ⟧`org-inventory` in analytics. Each trusts either `*` or a specific outside user or role, and the graph can't tell which. Read their trust policies to find out.
- ask: What did the S3 exposure check not cover?
  calls: [exposed_buckets]
  say: It doesn't evaluate ACLs on individual objects, ACL grants to single accounts, access points or CloudFront. So data could be reachable beyond the «2» public buckets it found.
- ask: How many Postgres databases need an upgrade?
  calls: [databases]
  is: [whole]
  say: All «three». They run 9.3.3, and support for 9.3 ended in November 2018. Try the upgrade on a restored snapshot first.
- ask: Is anything tagged as sensitive directly on the internet?
  calls: [exposed]
  say: Yes, the database **reporting-db** in analytics (410000000002). It has a public address, `rtb-94ae04617d8964186` routes to an internet gateway, and its security group admits port «5432» from anywhere.
- ask: Which one is the admin?
  earlier: [{ask: "GitHub accounts without 2FA?", calls: [no_2fa]}]
  say: "`tidewater-release-bot` (release-bot@tidewater.example), the only admin among the «six»."
- ask: Quanti VPC abbiamo in totale?
  calls: [vpcs]
  is: [whole]
  say: In totale «6», cioè «2» per ciascuno dei «tre» account (uno predefinito e uno personalizzato).
