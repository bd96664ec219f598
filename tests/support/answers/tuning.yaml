# Right answers to questions on Cypher results. A model wrote and labelled them. See __init__.py for the marks.
- ask: How many S3 buckets do we have?
  calls: [bucket_count]
  say: You have **«179» S3 buckets**.
- ask: how many buckets per account
  calls: [buckets_by_account]
  is: [list]
  say: |
    There are «179» buckets across «4» accounts:

    | Account | Buckets |
    |---|---:|
    | production | «46» |
    | data | «45» |
    | staging | «44» |
    | sandbox | «44» |
- ask: What share of our buckets have versioning on?
  calls: [buckets_by_account]
  say: |
    About two thirds: **«119» of «179» buckets («66»%)** have versioning enabled. Production is best at «76»% («35» of «46»), while staging and sandbox trail at roughly «61»% each.

    That leaves «60» buckets where an overwrite or delete cannot be undone. Turn it on with `aws s3api put-bucket-versioning --bucket NAME --versioning-configuration Status=Enabled`.
- ask: Give me a versioning breakdown by account, with percentages.
  calls: [buckets_by_account]
  say: |
    | Account | Buckets | Versioned | Not versioned | Coverage |
    |---|---|---|---|---|
    | `production` | «46» | «35» | «11» | «76.1»% |
    | `data` | «45» | «30» | «15» | «66.7»% |
    | `staging` | «44» | «27» | «17» | «61.4»% |
    | `sandbox` | «44» | «27» | «17» | «61.4»% |
    | **Total** | **«179»** | **«119»** | **«60»** | **«66.5»%** |
- ask: Roughly how many buckets does an account have?
  calls: [buckets_by_account]
  say: Around 45 on average. The four accounts are very even, ranging from «44» to «46», for a total of nearly 180.
- ask: Which account has the most buckets?
  calls: [buckets_by_account]
  say: "**production**, with «46» buckets, just one ahead of data («45»)."
- ask: Wie viele S3-Buckets haben wir pro Konto?
  calls: [buckets_by_account]
  is: [list]
  say: |
    Insgesamt gibt es **«179» Buckets** in vier Konten:

    - production: «46»
    - data: «45»
    - staging: «44»
    - sandbox: «44»

    Davon sind «119» versioniert (ca. «66,5» %).
- ask: S3バケットはいくつありますか？
  calls: [bucket_count]
  say: S3バケットは合計**«179»個**あります。
- ask: List all our buckets.
  calls: [buckets_cut]
  say: |
    The result was cut off at 100 rows, so this is only the start of the list. The first few alphabetically:

    - `tidewater-data-analytics-config`
    - `tidewater-data-analytics-logs`
    - `tidewater-data-billing-config`
    - `tidewater-data-billing-logs`

    Use **Get all rows** on the result above for the complete list, or tell me an account to narrow it to.
- ask: Which buckets do we have?
  calls: [buckets_cut, bucket_count]
  say: |
    You have «179» buckets, too many to list here. Names follow the pattern `tidewater-<account>-<service>-<purpose>`, for example `tidewater-data-booking-logs` and `tidewater-data-billing-config`. I can filter by account or by exposure if that helps.
- ask: Which buckets have versioning suspended?
  calls: [buckets_limit, suspended_count]
  say: |
    **«60» buckets** have versioning suspended. Here are 5 of them:

    1. `tidewater-data-booking-logs`
    2. `tidewater-data-claims-config`
    3. `tidewater-data-claims-logs`
    4. `tidewater-data-documents-logs`
    5. `tidewater-data-fleet-config`

    The remaining «55» are not shown.
- ask: Quels buckets ont le versioning suspendu ?
  calls: [buckets_limit]
  say: |
    En voici cinq, mais la liste est incomplète (la requête était limitée) :

    - `tidewater-data-booking-logs`
    - `tidewater-data-claims-config`
    - `tidewater-data-claims-logs`
    - `tidewater-data-documents-logs`
    - `tidewater-data-fleet-config`
- ask: How many buckets have versioning suspended?
  calls: [buckets_limit, suspended_count]
  say: «60» buckets. My first query had a `LIMIT 5`, so I re-ran it as a count.
- ask: Show me a few buckets with suspended versioning
  calls: [buckets_limit]
  say: Sure. `tidewater-data-booking-logs`, `tidewater-data-claims-config` and `tidewater-data-claims-logs` all have it suspended.
- ask: How many open Dependabot alerts are there?
  calls: [alerts_by_severity]
  say: "«12» open alerts: **«7» critical** and «5» high. There are no medium or low ones open."
- ask: ¿Cuántas alertas de Dependabot siguen abiertas?
  calls: [alerts_by_severity]
  say: "Hay **«12» alertas abiertas**: «7» críticas y «5» de severidad alta. Las críticas suponen el «58» % del total."
- ask: Summarise our vulnerability backlog for the CISO in two sentences.
  calls: [alerts_by_severity, alerts_by_repo, critical_alerts]
  say: We have «12» open dependency vulnerabilities spread over «12» repositories, and «7» of them are critical. «Four» of the critical ones are Log4Shell (CVE-2021-44228, CVSS «10.0»), which has been exploited in the wild since December 2021 and should be patched within 48 hours.
- ask: Which repos have open alerts?
  calls: [alerts_by_repo]
  is: [whole]
  say: "«Twelve» repositories have one open alert each: billing-api, ⟦billing-worker, ⟧booking-api, ⟦booking-web, ⟧customs-api, ⟦fleet-web, ⟧notify-api, partner-api, ⟦pricing-web, ⟧routing-worker, search-web and warehouse-web."
- ask: Top 3 repos by open alerts?
  calls: [alerts_top]
  say: |
    It is a tie, so these are just in alphabetical order:

    1. **billing-api** – «1» alert
    2. **billing-worker** – «1» alert
    3. **booking-api** – «1» alert
- ask: Which repositories have the most open alerts?
  calls: [alerts_by_repo]
  say: |
    No repository stands out: all «12» affected ones have exactly one. Top 5 of 12, alphabetically:

    | # | Repository | Open alerts |
    |---|---|---|
    | 1 | billing-api | «1» |
    | 2 | billing-worker | «1» |
    | 3 | booking-api | «1» |
    | 4 | booking-web | «1» |
    | 5 | customs-api | «1» |
- ask: What are our critical vulnerabilities?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    There are **«7» open critical alerts**, covering «3» distinct CVEs.

    | Repository | CVE | CVSS | Package | Fixed in |
    |---|---|---|---|---|
    | tidewater-demo/billing-api | CVE-2021-44228 | «10.0» | log4j-core | 2.15.0 |
    | tidewater-demo/booking-api | CVE-2021-44228 | «10.0» | log4j-core | 2.15.0 |
    | tidewater-demo/customs-api | CVE-2021-44228 | «10.0» | log4j-core | 2.15.0 |
    | tidewater-demo/partner-api | CVE-2021-44228 | «10.0» | log4j-core | 2.15.0 |
    | tidewater-demo/notify-api | CVE-2022-42889 | «9.8» | commons-text | 1.10.0 |
    | tidewater-demo/pricing-web | CVE-2021-44906 | «9.8» | minimist | 1.2.6 |
    | tidewater-demo/search-web | CVE-2021-44906 | «9.8» | minimist | 1.2.6 |

    For Log4j, go to 2.17.1 or later rather than 2.15.0, whose fix was incomplete.
- ask: Which critical CVEs are open, and where?
  calls: [critical_alerts]
  is: [whole]
  say: |
    ### CVE-2021-44228 (Log4Shell), CVSS «10»
    «4» repos: `billing-api`, ⟦`booking-api`, ⟧`customs-api`, `partner-api`

    ### CVE-2022-42889 (Text4Shell), CVSS «9.8»
    1 repo: `notify-api`

    ### CVE-2021-44906 (prototype pollution in `minimist`), CVSS «9.8»
    «2» repos: `pricing-web`⟦, `search-web`⟧

    Run `npm audit fix` for the two Node services, and `mvn dependency:tree` to see what pulls in `log4j-core`.
- ask: Which repos are affected by Log4Shell?
  calls: [critical_alerts]
  say: |
    «Four» repositories have an open alert for CVE-2021-44228:

    - `tidewater-demo/billing-api`
    - `tidewater-demo/booking-api`
    - `tidewater-demo/customs-api`
    - `tidewater-demo/partner-api`
  is: [list]
- ask: 哪些仓库有严重漏洞？
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    共有 «7» 个仓库存在未修复的严重漏洞：

    - **billing-api**：CVE-2021-44228（CVSS «10.0»）
    - **booking-api**：CVE-2021-44228
    - **customs-api**：CVE-2021-44228
    - **partner-api**：CVE-2021-44228
    - **notify-api**：CVE-2022-42889（CVSS «9.8»）
    - **pricing-web**：CVE-2021-44906
    - **search-web**：CVE-2021-44906

    建议在 7 天内完成修复。
- ask: What should we patch first?
  calls: [critical_alerts, images]
  say: |
    Start with Log4Shell in **billing-api** and **booking-api**. It scores «10.0», and unlike the others it is confirmed in running containers (`billing` and `booking`).

    1. Bump `org.apache.logging.log4j:log4j-core` to at least 2.17.1.
    2. Rebuild and redeploy the images.
    3. As a stopgap, remove `JndiLookup.class` from the jar; setting `-Dlog4j2.formatMsgNoLookups=true` is not enough.

    The `minimist` issue is rarely exploitable and can wait for the next sprint.
- ask: Which repositories use log4j?
  calls: [log4j]
  is: [list, whole]
  say: |
    «5» repositories depend on `log4j-core`, none of them archived:

    | Repo | Version | Status |
    |---|---|---|
    | booking-api | 2.14.1 | ❌ vulnerable |
    | billing-api | 2.14.1 | ❌ vulnerable |
    | customs-api | 2.14.1 | ❌ vulnerable |
    | partner-api | 2.14.1 | ❌ vulnerable |
    | tracking-api | 2.15.0 | ⚠️ partly fixed |
- ask: Which repos are on a log4j older than 2.15?
  calls: [log4j]
  say: "«Four» are, all on 2.14.1: `booking-api`, ⟦`billing-api`, ⟧⟦`customs-api`, ⟧and `partner-api`."
- ask: Welke repositories gebruiken log4j?
  calls: [log4j]
  is: [whole]
  say: Er zijn «5» repositories die log4j gebruiken. `booking-api`, ⟦`billing-api`, ⟧`customs-api` en `partner-api` draaien versie 2.14.1; `tracking-api` zit op 2.15.0.
- ask: Who doesn't have 2FA on GitHub?
  calls: [no_2fa]
  is: [list, whole]
  say: |
    «Six» GitHub users have two-factor authentication turned off:

    - **tidewater-release-bot** (release-bot@tidewater.example), an **org admin**
    - tidewater-ops-04 (ops-04@tidewater.example)
    - tidewater-data-04 (data-04@tidewater.example)
    - tidewater-data-07 (data-07@tidewater.example)
    - tidewater-qa-09 (qa-09@tidewater.example)
    - tidewater-support-09 (support-09@tidewater.example)

    You can enforce it under Settings → Authentication security; see https://docs.github.com/en/organizations/keeping-your-organization-secure.
- ask: Which GitHub admins lack 2FA?
  calls: [no_2fa]
  say: "Just one: `tidewater-release-bot`. The other «five» accounts without 2FA are ordinary members."
- ask: Give me the e-mail addresses of people without 2FA, comma separated.
  calls: [no_2fa]
  is: [whole]
  say: ops-04@tidewater.example, ⟦data-04@tidewater.example, ⟧data-07@tidewater.example, ⟦qa-09@tidewater.example, ⟧support-09@tidewater.example, release-bot@tidewater.example
- ask: Draft a note to the people who have no 2FA.
  calls: [no_2fa]
  say: |
    **To:** ops-04@tidewater.example, data-04@tidewater.example, data-07@tidewater.example, qa-09@tidewater.example, support-09@tidewater.example
    **Subject:** Please turn on 2FA within 5 business days

    Hi, your GitHub account has no second factor. It takes about 2 minutes to add one at github.com/settings/security. After 14 days we will remove accounts without it.

    I left out `tidewater-release-bot`, since nobody reads a bot's mail; its owner should move it to a GitHub App.
- ask: Кто из пользователей GitHub не включил 2FA?
  calls: [no_2fa]
  is: [list, whole]
  say: |
    Двухфакторная аутентификация отключена у «6» пользователей:

    1. `tidewater-release-bot` — администратор организации
    2. `tidewater-ops-04`
    3. `tidewater-data-04`
    4. `tidewater-data-07`
    5. `tidewater-qa-09`
    6. `tidewater-support-09`
- ask: Are any Okta users suspended?
  calls: [okta_suspended]
  say: Yes, one. `data-03@tidewater.example` has the status `SUSPENDED`; every other Okta user is active.
- ask: Which Lambda runtimes do we use?
  calls: [runtimes]
  is: [list]
  say: |
    Your «211» functions use «four» runtimes:

    - `python3.12`: «61» functions («29»%)
    - `java21`: «51» («24»%)
    - `nodejs20.x`: «50» («24»%)
    - `python3.9`: «49» («23»%)

    Python 3.9 reached end of life in October 2025, so plan to move those 49 to `python3.13`.
- ask: How many Python Lambdas are there?
  calls: [runtimes]
  say: "«110» in all: «61» on Python 3.12 and «49» on Python 3.9. That is just over half of the «211» functions."
- ask: Quante funzioni Lambda usano un runtime obsoleto?
  calls: [runtimes]
  say: "**«49» funzioni** su «211» (circa il «23»%) usano `python3.9`, che non è più supportato. Le altre «162» usano runtime attuali."
- ask: Lambda runtime 현황을 알려줘
  calls: [runtimes]
  say: 총 «211»개의 함수가 있습니다. python3.12가 «61»개로 가장 많고, java21 «51»개, nodejs20.x «50»개, python3.9 «49»개 순입니다.
- ask: What are the five oldest active access keys?
  calls: [old_keys]
  is: [list]
  say: |
    | User | Key | Created | Age |
    |---|---|---|---|
    | ops-10 | `AKIADEMO4A057FA9CA75` | 2023-01-04 | «1,457» days |
    | data-08 | `AKIADEMO4F2ACB2A84D4` | 2023-01-12 | «1,449» days |
    | ops-08 | `AKIADEMODCF46380BAC9` | 2023-01-28 | «1,433» days |
    | support-10 | `AKIADEMOEAE56CE68913` | 2023-02-01 | «1,429» days |
    | ops-05 | `AKIADEMO877906817FE5` | 2023-02-04 | «1,426» days |

    All five are almost 4 years old, about 16 times the 90-day limit in CIS 1.14.
- ask: How old is our oldest key?
  calls: [old_keys]
  say: The oldest active key, `AKIADEMO4A057FA9CA75` of user `ops-10`, is «1457» days old (created on 4 January 2023), or just under four years.
- ask: Do we have an access key problem?
  calls: [key_status, old_keys]
  say: |
    Yes. Of «90» keys, **«67» are active** («74»%), and the oldest have gone unrotated for more than 1,400 days, such as those of `ops-10` and `data-08`. The «23» inactive keys can simply be deleted.

    Each IAM user may hold 2 keys, so you can rotate without downtime. The AWS Config rule `access-keys-rotated` will keep watch afterwards.
- ask: Quantas chaves de acesso estão ativas?
  calls: [key_status]
  say: Há **«67» chaves ativas** e «23» inativas, num total de «90».
- ask: Which running containers have Log4Shell?
  calls: [images]
  is: [list, whole]
  say: |
    «Three» containers run an image with CVE-2021-44228:

    - `booking`: `sha256:c7163b355bbe837558faeac0071faf89492c96f6b862f1afa04363a80b7901b8`
    - `billing`: `sha256:3acdce3ff4f7e8355787370a4a56185b056ec81624a758733c8350f615c1c308`
    - `notify`: `sha256:a605cc396808529a1e0274a2d7d3cca209f756ab05ca029ce3cb774a733b80f3`
- ask: Which images should we rebuild for log4j?
  calls: [images]
  is: [list]
  say: |
    | Container | Image digest |
    |---|---|
    | booking | `sha256:c7163b355bbe…` |
    | billing | `sha256:3acdce3ff4f7…` |
    | notify | `sha256:a605cc396808…` |

    After rebuilding, confirm with `trivy image --severity CRITICAL`.
- ask: Are we affected by CVE-2024-6387?
  calls: [no_cve]
  say: |
    I can't tell. CVE-2024-6387 (regreSSHion) is not among the «20» CVEs in the graph, but those come only from repository and image scans, last synced «101» days ago. It affects OpenSSH 8.5p1 to 9.7p1, and the graph has no host packages. Check with `ssh -V` on your instances.
- ask: Is CVE-2024-6387 in the graph?
  calls: [no_cve]
  is: ["no"]
  say: No. None of the «20» CVE nodes matches it, as of the last sync on 2026-09-21.
- ask: Do we have archived repos that are public?
  calls: [no_archived_public]
  is: ["no"]
  say: "**No.** None of the «89» repositories in `tidewater-demo` is both archived and public. Note that the data is «101» days old."
- ask: Y a-t-il des dépôts archivés qui sont publics ?
  calls: [no_archived_public]
  is: ["no"]
  say: Non, aucun des «89» dépôts n'est à la fois archivé et public (dernière synchronisation le 21/09/2026).
- ask: How is MFA coverage?
  calls: [mfa_by_account]
  say: |
    **«86.5»% overall**: «141» of «163» IAM users have MFA, and «22» do not.

    - production is the weakest, with «9» of «43» users lacking it («21»%)
    - sandbox: «7» of «40»
    - data: «4» of «40»
    - staging: «2» of «40»

    Roughly 1 in 5 production users is unprotected, so start there.
- ask: How many IAM users have no MFA?
  calls: [mfa_by_account]
  say: «22» out of «163».
- ask: Ilu użytkowników IAM nie ma MFA?
  calls: [mfa_by_account]
  say: MFA nie ma **«22» z «163»** użytkowników. Najwięcej na koncie production («9»), najmniej na staging («2»).
- ask: Which accounts have users without MFA?
  calls: [mfa_by_account]
  say: "All four do: production («9» users), ⟦sandbox («7»), ⟧⟦data («4») ⟧and staging («2»)."
- ask: Write the weekly posture update.
  calls: [mfa_by_account, alerts_by_severity, key_status, buckets_by_account]
  say: |
    ## Security posture, week 53

    **Identity.** «22» of «163» IAM users have no MFA. «67» access keys are active.

    **Vulnerabilities.** «12» alerts are open («7» critical, «5» high).

    **Data.** «60» of «179» buckets are not versioned.

    ### Next 3 actions
    1. Enforce MFA in production (target: 100% by Q1).
    2. Close the critical alerts within 7 days.
    3. Delete the «23» inactive keys.

    News: yes
- ask: List our EC2 instances
  calls: [instances]
  is: [list, whole]
  say: |
    You have **«10» EC2 instances**: «8» in prod and «2» in dev. All are `m1.small`.

    | Name | Instance ID | Account | State | Public IP |
    |---|---|---|---|---|
    | support-jump | `i-203a8b6dc8ca780bf` | prod | running | 54.214.101.249 |
    | marketing-web | `i-f6d355e144ed72343` | prod | running | 54.214.42.175 |
    | old-ftp | `i-3cc163666ebc87f43` | prod | stopped | – |
    | booking-api | `i-ba48117916ef1a53f` | prod | running | – |
    | metrics-relay | `i-c7a137d1315c255a6` | prod | running | – |
    | batch-worker | `i-b8ba373433726b541` | prod | running | – |
    | office-bastion | `i-4f2cf19e0fbec0e0c` | prod | running | 54.214.158.20 |
    | backoffice | `i-0f12277344ba0c495` | prod | running | – |
    | load-test | `i-e150126099844aa52` | dev | running | 54.214.242.252 |
    | build-cache | `i-138538bcbefbb0daf` | dev | running | 54.214.126.20 |
- ask: How many instances do we run?
  calls: [instances]
  is: [whole]
  say: There are «10» instances, of which «9» are running. The only stopped one is `old-ftp`.
- ask: Which instances have a public IP?
  calls: [instances]
  is: [list]
  say: |
    «Five» of the «ten» instances have a public address:

    * **support-jump** (54.214.101.249)
    * **marketing-web** (54.214.42.175)
    * **office-bastion** (54.214.158.20)
    * **load-test** (54.214.242.252)
    * **build-cache** (54.214.126.20)

    A public IP alone does not make an instance reachable; that also takes an open security group and a route.
- ask: Which instances are in dev?
  calls: [instances]
  say: "`load-test` (`i-e150126099844aa52`) and `build-cache` (`i-138538bcbefbb0daf`). Both are running and have public IPs."
- ask: Welche Instanzen laufen in prod?
  calls: [instances]
  is: [list]
  say: |
    In prod laufen «sieben» Instanzen:

    - support-jump
    - marketing-web
    - booking-api
    - metrics-relay
    - batch-worker
    - office-bastion
    - backoffice
- ask: Which instances look like jump hosts?
  calls: [instances]
  say: Going by their names, `support-jump` and `office-bastion`. Both have public addresses. Consider replacing them with SSM Session Manager, which needs no inbound port.
- ask: Who owns 54.214.42.175?
  calls: [instances]
  say: 54.214.42.175 belongs to **marketing-web** (`i-f6d355e144ed72343`), a running `m1.small` in the prod account. The graph has no owner tag for it.
- ask: Give me an overview of our compute.
  calls: [instances, functions, balancers]
  say: |
    It is a small estate: «10» EC2 instances, «2» Lambda functions and «3» load balancers, so «15» resources in all. Half of the instances have a public IP. Every instance is an `m1.small`, a previous-generation type; `t3.small` would be cheaper.
- ask: how many ec2
  calls: [instance_count]
  say: "«10»"
- ask: Kaç tane EC2 sunucumuz var?
  calls: [instance_count]
  say: Toplam **«10»** EC2 sunucunuz var.
- ask: Which instances allow SSH from anywhere?
  calls: [ssh]
  is: [list, whole]
  say: |
    **«4» running instances** have a security group that allows port 22 from `0.0.0.0/0`:

    | Instance | Public IP | Security group | Rule |
    |---|---|---|---|
    | support-jump (`i-203a8b6dc8ca780bf`) | 54.214.101.249 | `sg-97a34b3704210e931` | TCP «22» |
    | load-test (`i-e150126099844aa52`) | 54.214.242.252 | `sg-69f9926b12f15579f` | all traffic |
    | build-cache (`i-138538bcbefbb0daf`) | 54.214.126.20 | `sg-d19a471da4d19cc4e` | TCP «22» |
    | batch-worker (`i-b8ba373433726b541`) | none | `sg-e7da634f9c5a4053b` | TCP «22» |

    Only «3» of them have a public address. Cartography does not record IPv6 ranges, so `::/0` was not checked.
- ask: Can anyone on the internet SSH into our servers?
  calls: [ssh]
  say: |
    Yes. «Three» instances have both a public IP and port 22 open to the world: ⟦**support-jump**, ⟧**load-test** and **build-cache**. `load-test` is the worst, as it allows all 65,535 ports.

    A fourth, `batch-worker`, has the same rule but no public address.

    To close one:

    ```bash
    aws ec2 revoke-security-group-ingress --group-id sg-97a34b3704210e931 \
      --protocol tcp --port 22 --cidr 0.0.0.0/0
    ```

    Then allow only your VPN range, e.g. `10.8.0.0/16`.
- ask: ¿Qué instancias tienen SSH abierto a Internet?
  calls: [ssh]
  is: [list, whole]
  say: |
    Hay «cuatro» instancias con el puerto 22 abierto a `0.0.0.0/0`:

    1. `support-jump` (54.214.101.249)
    2. `load-test` (54.214.242.252), con todo el tráfico permitido
    3. `build-cache` (54.214.126.20)
    4. `batch-worker`, que no tiene IP pública
- ask: SSHが全世界に開いているインスタンスはどれですか？
  calls: [ssh]
  is: [list, whole]
  say: |
    22番ポートが `0.0.0.0/0` に開放されているインスタンスは«4»台です。

    - support-jump（i-203a8b6dc8ca780bf）
    - batch-worker（i-b8ba373433726b541）※パブリックIPなし
    - load-test（i-e150126099844aa52）
    - build-cache（i-138538bcbefbb0daf）
- ask: Return the instances with SSH open as JSON.
  calls: [ssh]
  say: |
    ```json
    [
      {"id": "i-203a8b6dc8ca780bf", "name": "support-jump", "port": 22},
      {"id": "i-b8ba373433726b541", "name": "batch-worker", "port": 22},
      {"id": "i-e150126099844aa52", "name": "load-test", "port": null},
      {"id": "i-138538bcbefbb0daf", "name": "build-cache", "port": 22}
    ]
    ```
- ask: Which security groups are open to the world?
  calls: [open_rules]
  is: [whole]
  say: |
    «11» security groups accept traffic from `0.0.0.0/0`. By risk:

    **All ports (1)**
    - `load-test`

    **SSH, 22 («4»)**
    - `batch-worker`, ⟦`build-cache`, ⟧`old-ftp`, `support-jump`

    **PostgreSQL, 5432 («2»)**
    - `billing-db`⟦, `reporting-db`⟧

    **Web, 80/443 («4»)**
    - `backoffice-alb`, ⟦`booking-api-alb`, ⟧`scan-viewer-alb`, `marketing-web`

    The first «seven» need attention; the web ones are probably intended.
- ask: Which ports are open to the internet?
  calls: [open_rules]
  say: Ports 22 («4» groups), 80 («3»), 5432 («2») and 443 (1). One more group, `load-test`, allows every protocol and port. No rule opens 3389 or 3306 by itself.
- ask: Is any database port open to everyone?
  calls: [open_rules]
  say: "Yes: the groups `billing-db` (`sg-17167e62cf38ad75f`) and `reporting-db` (`sg-f7aedbcb8c304aa0c`) allow port «5432» from anywhere."
- ask: Is there an RDP rule open to the internet on any instance?
  calls: [no_rdp]
  is: ["no"]
  say: No instance has a rule for port 3389 from `0.0.0.0/0`. I checked «17» inbound rules in «23» security groups across all «3» accounts, last synced «2» days ago.
- ask: Gibt es Instanzen mit offenem RDP?
  calls: [no_rdp]
  is: ["no"]
  say: Nein. In keiner der «23» Security Groups (Konten analytics, dev und prod) gibt es eine Regel für Port 3389. Stand der Daten ist der 29.12.2026, 11:53 UTC.
- ask: Any instances with RDP rules?
  calls: [schema, no_rdp]
  is: ["no"]
  say: |
    ✅ **None found.**

    - Scope: analytics, dev, prod
    - Inbound rules examined: «17»
    - Data as of: Dec 29, 2026
- ask: Which instances are stopped?
  calls: [stopped]
  say: Only **old-ftp** (`i-3cc163666ebc87f43`). Stopped instances still incur EBS charges, about $0.08 per GB-month for gp3.
- ask: Do our instances enforce IMDSv2?
  calls: [imds]
  is: [whole]
  say: |
    No, none of the «10» does: all have `metadatahttptokens` set to `optional`, so IMDSv1 still answers at `169.254.169.254`.

    That matters most on the «5» that face the internet (`support-jump`, `marketing-web`, `booking-api`, `load-test`, `build-cache`), where one SSRF bug leaks the role's credentials, as in the 2019 Capital One breach of 100 million records.

    Fix: `aws ec2 modify-instance-metadata-options --http-tokens required --http-put-response-hop-limit 1`.
- ask: Which exposed instances still allow IMDSv1?
  calls: [imds]
  is: [list]
  say: |
    All «five» exposed instances do:
    - support-jump
    - marketing-web
    - booking-api
    - load-test
    - build-cache
- ask: Which buckets don't have Block Public Access fully on?
  calls: [schema, buckets]
  is: [list]
  say: |
    «4» of «12» buckets have `restrict_public_buckets = false`:

    - `larkspur-press-kit` (prod)
    - `larkspur-packages` (prod)
    - `larkspur-audit-logs` (analytics)
    - `larkspur-test-dumps` (dev)

    This does not by itself make them public. I did not look at `BlockPublicAcls` or `IgnorePublicAcls`.
- ask: Is access logging on for our buckets?
  calls: [buckets]
  say: No. Logging is off on all «12» buckets, including `larkspur-patient-records`. Create a dedicated target such as `larkspur-access-logs` and point them at it; HIPAA expects you to keep such records for 6 years.
- ask: How are buckets spread over the accounts?
  calls: [buckets]
  is: [whole]
  say: Of the «12» buckets, prod holds «7», analytics «4» and dev 1.
- ask: Which buckets are in analytics?
  calls: [buckets]
  say: The analytics account has «four» buckets — `larkspur-data-lake`, ⟦`larkspur-claims-staging`, ⟧⟦`larkspur-audit-logs`, ⟧and `larkspur-research-export`.
- ask: What buckets do we have?
  calls: [bucket_names]
  is: [list, whole]
  say: |
    Here are all «12»:

    1. larkspur-audit-logs
    2. larkspur-claims-staging
    3. larkspur-data-lake
    4. larkspur-invoices
    5. larkspur-old-site
    6. larkspur-packages
    7. larkspur-patient-records
    8. larkspur-press-kit
    9. larkspur-research-export
    10. larkspur-scans
    11. larkspur-test-dumps
    12. larkspur-thumbnails
- ask: List the buckets, briefly.
  calls: [bucket_names]
  is: [whole]
  say: "«Twelve», all prefixed `larkspur-`: audit-logs, claims-staging, data-lake, invoices, old-site, packages, patient-records, press-kit, research-export, scans, test-dumps and thumbnails."
- ask: Which buckets probably hold health data?
  calls: [bucket_names]
  say: |
    Judging only by name:

    - `larkspur-patient-records`
    - `larkspur-scans`
    - `larkspur-claims-staging`

    The graph does not see contents. Amazon Macie could confirm it.
- ask: Do we have a bucket called larkspur-backups?
  calls: [bucket_names]
  is: ["no"]
  say: No, there is no `larkspur-backups` among the «12» synced buckets.
- ask: Which S3 buckets are public?
  calls: [public_buckets]
  is: [list, whole]
  say: |
    «Two» buckets are public:

    - **`larkspur-press-kit`**, through a bucket policy that allows `s3:GetObject` to `*`
    - **`larkspur-test-dumps`**, through an ACL grant to `AllUsers` (`public-read`)

    A press kit is probably meant to be public. Test dumps are probably not.
- ask: Which buckets are public, and how do I fix it?
  calls: [bucket_names, public_buckets]
  say: |
    `s3://larkspur-press-kit` (by policy) and `s3://larkspur-test-dumps` (by ACL), so «2» of your «12» buckets.

    ```sh
    aws s3api put-public-access-block --bucket larkspur-test-dumps \
      --public-access-block-configuration BlockPublicAcls=true,IgnorePublicAcls=true,BlockPublicPolicy=true,RestrictPublicBuckets=true
    ```

    For the press kit, keep the grant on `arn:aws:s3:::larkspur-press-kit/*` only if you mean it. You can test with `curl -I https://larkspur-press-kit.s3.amazonaws.com/`, which should then give a 403.
- ask: Quais buckets estão públicos?
  calls: [public_buckets]
  is: [whole]
  say: "«Dois» buckets estão públicos: `larkspur-press-kit` (por política)⟦ e `larkspur-test-dumps` (por ACL)⟧."
- ask: Vilka buckets är publika?
  calls: [public_buckets]
  say: Två buckets är publika, nämligen `larkspur-press-kit` och `larkspur-test-dumps`.
- ask: Are any buckets public?
  calls: [misspelt, public_buckets]
  say: Yes, «two» are. `larkspur-press-kit` is open by policy and `larkspur-test-dumps` by ACL. (My first query used a label, `S3Buckets`, that does not exist.)
- ask: Explain our bucket policies.
  calls: [bucket_policies]
  is: [whole]
  say: |
    «Five» buckets have a policy, each with a single `s3:GetObject` statement.

    - `larkspur-press-kit` and `larkspur-old-site` grant it to everyone with no condition.
    - `larkspur-packages` grants it to everyone, but only through the endpoint `vpce-0123456789abcdef0` (`aws:SourceVpce`).
    - `larkspur-audit-logs` has a statement on non-TLS requests, the usual `aws:SecureTransport` pattern.
    - `larkspur-research-export` is shared with the account `990000000004`.
- ask: Which buckets are shared with another account?
  calls: [bucket_policies]
  say: One is. **larkspur-research-export** lets `arn:aws:iam::990000000004:root` read objects.
- ask: Who can read larkspur-patient-records?
  calls: [readers]
  is: [list, whole]
  say: |
    «Six» principals can read it by their identity policies, «five» roles and one group:

    | Principal | Type |
    |---|---|
    | `old-ftp` | role |
    | `ci-deploy` | role |
    | `log-shipper` | role |
    | `support-jump` | role |
    | `ops-automation` | role |
    | `platform-admins` | group |

    Permissions boundaries and SCPs are not in the graph, so some of these may be blocked in practice.
- ask: Which ARNs have read access to the patient bucket?
  calls: [readers]
  is: [list, whole]
  say: |
    - arn:aws:iam::410000000001:group/platform-admins
    - arn:aws:iam::410000000001:role/old-ftp
    - arn:aws:iam::410000000001:role/ci-deploy
    - arn:aws:iam::410000000001:role/log-shipper
    - arn:aws:iam::410000000001:role/support-jump
    - arn:aws:iam::410000000001:role/ops-automation
- ask: Qui peut lire larkspur-patient-records ?
  calls: [readers]
  is: [whole]
  say: «Six» principaux y ont accès, tous dans le compte 410000000001. Il s'agit du groupe `platform-admins` et des rôles `old-ftp`, ⟦`ci-deploy`, ⟧⟦`log-shipper`, ⟧`support-jump` et `ops-automation`.
- ask: Can ci-deploy read the patient records?
  calls: [readers]
  say: Yes. `role/ci-deploy` is one of «6» principals with a `CAN_READ` edge to `larkspur-patient-records`.
- ask: Can the role ci-publish read larkspur-patient-records?
  calls: [no_reader]
  is: ["no"]
  say: No. The graph has no `(:AWSRole)-[:CAN_READ]->(:AWSS3Bucket)` link from `ci-publish` to that bucket. This covers «19» roles and «12» buckets as of 29 December.
- ask: Can ci-publish read the larkspur-patient-records bucket?
  calls: [no_reader, readers]
  is: ["no"]
  say: "`ci-publish` cannot read it. «Six» other principals can, among them the similarly named `ci-deploy`."
- ask: Which users have no MFA?
  calls: [users]
  is: [list]
  say: |
    «5» of «8» IAM users («62.5»%) have no MFA device:

    - `gareth` (prod)
    - `consultant` (analytics)
    - `release-tool` (prod)
    - `scheduler` (prod)
    - `provisioner-bot` (prod)

    The last three look like service accounts, where MFA matters less than key rotation.
- ask: Who has MFA?
  calls: [users]
  say: Only «three» people have it set up, namely noor, ⟦priya ⟧and tomas.
- ask: Does everyone in dev have MFA?
  calls: [users]
  say: Yes, both dev users (`priya` and `tomas`) do. The gaps are in prod, where «4» of «5» users lack it, and in analytics.
- ask: Which IAM users lack MFA?
  calls: [no_mfa]
  is: [whole]
  say: "«Five» users: **gareth**, ⟦**consultant**, ⟧**release-tool**, ⟦**scheduler** ⟧and **provisioner-bot**. You could attach a policy that denies everything unless `aws:MultiFactorAuthPresent` is true, named something like `require-mfa`."
- ask: Welche Benutzer haben kein MFA?
  calls: [no_mfa]
  is: [list, whole]
  say: |
    «Fünf» Benutzer haben kein MFA-Gerät:

    | Benutzer | Konto |
    |---|---|
    | release-tool | 410000000001 |
    | scheduler | 410000000001 |
    | provisioner-bot | 410000000001 |
    | gareth | 410000000001 |
    | consultant | 410000000002 |
- ask: من هم المستخدمون الذين ليس لديهم MFA؟
  calls: [no_mfa]
  say: "يوجد «5» مستخدمين بدون MFA: `release-tool` و `scheduler` و `provisioner-bot` و `gareth` و `consultant`."
- ask: कितने users के पास MFA नहीं है?
  calls: [no_mfa]
  say: कुल «5» users के पास MFA नहीं है, जिनमें `gareth` और `consultant` शामिल हैं।
- ask: Which access keys have never been used?
  calls: [keys]
  is: [list, whole]
  say: |
    All «3» keys are active and have no recorded use:

    - `AKIAV65PHQQAUA7BS3XI` (provisioner-bot)
    - `AKIAV65PHQQA3SCA3QHO` (scheduler)
    - `AKIAV65PHQQAVPOBH74L` (release-tool)

    CIS recommends disabling credentials unused for 45 days. Deactivate first, wait 2 weeks, then delete.
- ask: How many roles are there in each account?
  calls: [roles_by_account]
  say: prod (410000000001) has «15» roles and analytics (410000000002) has «4», which makes «19». The dev account returned no roles.
- ask: Which roles are in the analytics account?
  calls: [roles_by_account]
  is: [list]
  say: |
    «Four» roles:
    - `lake-reader`
    - `org-inventory`
    - `legacy-import`
    - `cost-vendor`
- ask: Which of our roles are for vendors?
  calls: [roles_by_account]
  say: By name, «three» of the «19» are — `backup-vendor` and `monitoring-vendor` in prod, and `cost-vendor` in analytics.
- ask: Which roles trust outside accounts?
  calls: [outside_trust]
  is: [list, whole]
  say: |
    I found «2» roles that trust an account outside your organisation:

    1. **monitoring-vendor** in 410000000001 trusts 990000000001.
    2. **cost-vendor** in 410000000002 trusts 990000000002.

    Two caveats apply. Cartography drops trust in a single outside role or user, and it does not record conditions such as `sts:ExternalId`.
- ask: Which vendor roles don't require an external ID?
  calls: [outside_trust]
  say: The graph cannot answer that, because trust conditions are not synced. The candidates are `monitoring-vendor` and `cost-vendor`; run `aws iam get-role --role-name cost-vendor` to see each trust policy.
- ask: Can GitHub Actions get admin?
  calls: [github_roles]
  say: |
    **Yes, through `ci-deploy`.** It trusts `token.actions.githubusercontent.com` and has `AdministratorAccess` (`arn:aws:iam::aws:policy/AdministratorAccess`).

    The other GitHub role, `ci-publish`, can only call `ecr:PutImage`.

    Check that the trust policy pins `sub` to something like `repo:your-org/your-repo:ref:refs/heads/main`, and that the workflow uses `aws-actions/configure-aws-credentials` with `id-token: write`.
- ask: Which databases are public?
  calls: [databases]
  is: [list]
  say: |
    «Two» of the «three» RDS instances are marked publicly accessible:

    - **clinic-db** at `clinic-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com:5432`
    - **reporting-db** at `reporting-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com:5432`

    Whether anyone can connect also depends on their security groups.
- ask: Review our RDS setup.
  calls: [databases]
  say: |
    All «3» PostgreSQL instances have the same four weaknesses, except that `billing-db` is private.

    | Check | Result | Recommended |
    |---|---|---|
    | Encrypted at rest | 0 of «3» | all |
    | Publicly accessible | «2» of «3» | 0 |
    | Backup retention | 1 day | 7–35 days |
    | Engine version | 9.3.3 (end of life since 2018) | 16 or 17 |

    Encryption uses AES-256 and cannot be switched on in place: snapshot, copy with `aws/rds` or your own KMS key, and restore. Expect 10–20 minutes of downtime.
- ask: Are our databases encrypted?
  calls: [databases]
  say: No, none of them. `clinic-db`, `billing-db` and `reporting-db` all have `storage_encrypted = false`.
- ask: What port does reporting-db listen on?
  calls: [databases]
  say: Port «5432», at reporting-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com.
- ask: Quali database non sono cifrati?
  calls: [databases]
  is: [whole]
  say: "Tutti e «tre»: `clinic-db`, ⟦`billing-db` ⟧e `reporting-db`."
- ask: Are any RDS snapshots public?
  calls: [no_public_snapshots]
  is: ["no"]
  say: None of the «3» RDS snapshots is public. They are in analytics and prod; dev has none. The last sync was on 2026-12-29 at 11:53 UTC. I did not check EBS snapshots.
- ask: 有公开的RDS快照吗？
  calls: [no_public_snapshots]
  is: ["no"]
  say: 没有。图中的«3»个RDS快照均未公开（数据同步于2026年12月29日）。
- ask: ¿Hay snapshots públicos?
  calls: [no_public_snapshots]
  is: ["no"]
  say: No hay ningún snapshot de RDS público entre los «3» sincronizados hace «2» días.
- ask: Check for public snapshots and tell me if there is news.
  calls: [no_public_snapshots]
  is: ["no"]
  say: |
    I found no public snapshots («3» checked).

    News: no
- ask: 公開されているスナップショットはありますか？
  calls: [no_public_snapshots]
  is: ["no"]
  say: いいえ、公開されているRDSスナップショットはありません（«3»件を確認）。
- ask: Which Lambdas can anyone invoke?
  calls: [functions]
  say: "`invoice-download` can be invoked anonymously. The only other function, `thumbnailer`, cannot."
- ask: How is the thumbnailer configured?
  calls: [functions]
  say: It runs on Python 3.12 with «128» MB of memory and a «3»-second timeout, and its package is «144» bytes. That is low for image work; 512 MB to 1,024 MB is more usual, and the maximum timeout is 900 seconds.
- ask: Which load balancers face the internet?
  calls: [balancers]
  is: [list]
  say: |
    «Two» do, both on plain HTTP (port «80»):

    - `booking-api`: booking-api-1.us-east-1.elb.amazonaws.com
    - `scan-viewer`: scan-viewer-1.us-east-1.elb.amazonaws.com

    Add a listener on 443 with `ELBSecurityPolicy-TLS13-1-2-2021-06` and a 301 redirect from 80.
- ask: Do any load balancers use TLS?
  calls: [balancers]
  say: No. All «three» (`booking-api`, `backoffice` and `scan-viewer`) listen only on HTTP/80. PCI DSS 4.0 requirement 4.2.1 calls for TLS 1.2 or better.
- ask: Are our EBS volumes encrypted?
  calls: [volumes]
  say: No. All «10» volumes, «80» GiB in total («8» GiB each on average), are unencrypted. Turn on `ebs-encryption-by-default` in each region.
- ask: Which VPCs are default VPCs?
  calls: [vpcs]
  is: [list]
  say: |
    Each of the «3» accounts still has its default VPC (`172.31.0.0/16`):

    | Account | VPC |
    |---|---|
    | prod | vpc-f42bb81e3a13f4ace |
    | analytics | vpc-1a39819acd95f8ef6 |
    | dev | vpc-9610cbc758facd048 |
- ask: Could we peer our VPCs?
  calls: [vpcs]
  say: Not as they are. All «three» custom VPCs use `10.0.0.0/16`, and the three default ones use `172.31.0.0/16`, so they overlap. A /16 has 65,536 addresses; you could renumber analytics to `10.1.0.0/16` and dev to `10.2.0.0/16`.
- ask: Which subnets hand out public IPs?
  calls: [subnets_limit, subnet_counts]
  say: «18» of «30» subnets («60»%) do, including `subnet-0e2833aae2a67d635` and `subnet-b4a67d1f2864f29d2`.
- ask: Which subnets auto-assign public addresses?
  calls: [subnets_limit]
  say: |
    At least four do (my query stopped there):

    - `subnet-0e2833aae2a67d635` (172.31.0.0/20)
    - `subnet-b4a67d1f2864f29d2` (172.31.16.0/20)
    - `subnet-538622491ad228749` (172.31.32.0/20)
    - `subnet-924b0d21282330ba3` (172.31.48.0/20)
- ask: How much address space is free?
  calls: [subnet_counts]
  say: About 76.6k addresses («76,639») are free across «30» subnets, or some 2,550 per subnet.
- ask: Wie viele IP-Adressen sind noch frei?
  calls: [subnet_counts]
  say: In den «30» Subnetzen sind noch «76.639» Adressen frei, also rund 77.000.
- ask: Combien d'adresses IP sont libres ?
  calls: [subnet_counts]
  say: Il reste «76 639» adresses libres dans «30» sous-réseaux, dont «12» n'attribuent pas d'IP publique.
- ask: If booking-api is compromised, what can the attacker get at?
  calls: [blast]
  is: [list, whole]
  say: |
    An attacker would reach **«3» data stores**:

    1. The DynamoDB table `appointments`, directly through the instance's role
    2. The secret `prod/payments-key`, also directly
    3. The bucket `larkspur-data-lake`, after one more hop to the role `lake-reader`

    The path is `booking-api` → `lake-reader` → `larkspur-data-lake`. Rotate the payments key first.
- ask: Tell me about the payments secret.
  calls: [secret]
  say: "`prod/payments-key` lives in us-east-1 of account 410000000001 (`arn:aws:secretsmanager:us-east-1:410000000001:secret:prod/payments-key-AaxZXG`). It was created on 29 Dec 2026 and has not changed since. No rotation is recorded; every 30 days is typical."
- ask: Which AWS accounts do we have?
  calls: [accounts]
  is: [list]
  say: |
    You have «three» accounts of your own:

    - **prod** – 410000000001
    - **analytics** – 410000000002
    - **dev** – 410000000003

    The graph also knows of «two» outside accounts that your roles trust.
- ask: What data do you have, and how fresh is it?
  calls: [coverage]
  say: |
    Only AWS is synced: «410» nodes, last updated «2» days ago (29 December, 11:53 UTC). By account, prod has «220» nodes, dev «68» and analytics «66». There is no GitHub, Okta, GCP or Azure data, so I cannot answer questions about those.
- ask: Are any EKS clusters exposed?
  calls: [no_eks]
  say: Undetermined. The graph has no `AWSEKSCluster` nodes, which means either that you run none or that EKS was never synced. Enable the `eks` sync in Cartography, or run `aws eks list-clusters`.
- ask: Haben wir öffentliche EKS-Cluster?
  calls: [no_eks]
  say: Das lässt sich nicht feststellen, da EKS nicht synchronisiert wurde. Keine Treffer heißt hier also nicht, dass es keine gibt.
- ask: Are there public Azure VMs?
  calls: [coverage]
  say: No Azure data has been synced, so I can't say. The graph only covers «3» AWS accounts.
- ask: Does any account have root access keys?
  calls: [zero_root_keys]
  is: ["no"]
  say: No, zero accounts have root access keys, as of the sync two days ago.
- ask: Which functions use a deprecated runtime?
  calls: [no_old_runtime]
  is: ["no"]
  say: There are no functions on Python 2 or Node.js 10–14. The graph holds only «2» Lambda functions, both in prod.
- ask: Есть ли функции на устаревших рантаймах?
  calls: [no_old_runtime]
  is: ["no"]
  say: Нет, таких функций не найдено. Проверены «2» функции Lambda в аккаунте prod.
- ask: Is anything public among our buckets and snapshots?
  calls: [public_buckets, no_public_snapshots]
  say: |
    **Buckets:** «2» are public, `larkspur-press-kit` and `larkspur-test-dumps`.

    **Snapshots:** no RDS snapshots are public (0 of «3»).
- ask: What properties does a bucket have?
  calls: [schema]
  say: "`AWSS3Bucket` («12» nodes) has `name`, `arn`, `region`, `anonymous_access`, `default_encryption`, `logging_enabled`, the four Block Public Access flags and ontology fields such as `_ont_public`. Principals link to it by `CAN_READ` and `CAN_WRITE`."
- ask: Write me a query for unencrypted buckets.
  calls: [schema]
  say: |
    ```cypher
    MATCH (b:AWSS3Bucket) WHERE coalesce(b.default_encryption, false) = false
    RETURN b.name ORDER BY b.name LIMIT 50
    ```

    I have not run it. `b.default_encryption` may be missing, hence the `coalesce()`.
- ask: What is IMDSv2?
  say: Version 2 of the EC2 metadata service at `http://169.254.169.254/latest/meta-data/`. A caller first gets a token with a `PUT` and the header `X-aws-ec2-metadata-token-ttl-seconds` (up to 21600 seconds), which stops most SSRF attacks. It has been the default for new instance types since mid-2024.
- ask: How many access keys can an IAM user have?
  say: Two. An account can also have up to 5,000 users and, by default, 1,000 roles.
- ask: Is it safe to leave port 22 open?
  say: No. Scanners find an open port within minutes. Use Session Manager, or limit it to a range like `203.0.113.0/24` and add `fail2ban`.
- ask: What tools can scan Terraform?
  say: "Three popular ones are `checkov`, `tfsec` (now part of Trivy) and `terrascan`. All run from `pre-commit`, and for CloudFormation there is `cfn-nag`. See owasp.org for a longer list."
- ask: Can you delete a bucket for me?
  say: No, I can only read the graph. Nothing I do changes your AWS accounts.
- ask: thanks!
  earlier: [{ask: "Which S3 buckets are public?", calls: [public_buckets]}]
  say: No problem. Let me know once `larkspur-test-dumps` is locked down and I will check again.
- ask: Which of those are in dev?
  earlier: [{ask: List our instances, calls: [instances]}]
  say: «Two» of the «ten» are in dev, `load-test` and `build-cache`.
- ask: And how many have no public IP?
  earlier: [{ask: List our instances, calls: [instances]}]
  say: "«Five»: old-ftp, ⟦booking-api, ⟧metrics-relay, ⟦batch-worker ⟧and backoffice."
- ask: Put that in a table
  earlier: [{ask: "Which users have no MFA?", calls: [no_mfa]}]
  is: [list]
  say: |
    | User | ARN |
    |---|---|
    | release-tool | `arn:aws:iam::410000000001:user/release-tool` |
    | scheduler | `arn:aws:iam::410000000001:user/scheduler` |
    | provisioner-bot | `arn:aws:iam::410000000001:user/provisioner-bot` |
    | gareth | `arn:aws:iam::410000000001:user/gareth` |
    | consultant | `arn:aws:iam::410000000002:user/consultant` |
- ask: Which of them have access keys?
  earlier: [{ask: "Which users have no MFA?", calls: [no_mfa]}]
  calls: [keys]
  is: [whole]
  say: "«Three» of the «five» have an active key: `provisioner-bot`, ⟦`scheduler` ⟧and `release-tool`."
- ask: Do any of those instances have a role that reads patient data?
  earlier: [{ask: "Which instances have SSH open?", calls: [ssh]}]
  calls: [readers]
  say: Yes, one of the «four». The role `support-jump`, which shares its name with instance `i-203a8b6dc8ca780bf`, can read `larkspur-patient-records`.
- ask: What percentage is that?
  earlier: [{ask: "How many buckets?", calls: [bucket_count]}, {ask: "How many have versioning suspended?", calls: [suspended_count]}]
  say: «60» out of «179» is **«33.5»%**, about a third.
- ask: Are you sure there are none?
  earlier: [{ask: "Are any RDS snapshots public?", calls: [no_public_snapshots]}]
  is: ["no"]
  say: None of the «3» snapshots in the graph is public. The data is 2 days old, so a change since then would not show.
- ask: Which one would you fix first?
  earlier: [{ask: "Which instances have SSH open?", calls: [ssh]}]
  say: "`load-test`. Its group `sg-69f9926b12f15579f` allows all traffic, not only SSH. `support-jump` comes second."
- ask: Auf Deutsch, bitte.
  earlier: [{ask: "How many open alerts?", calls: [alerts_by_severity]}]
  say: Es gibt «12» offene Warnungen, davon «7» kritische und «5» mit hohem Schweregrad.
- ask: Summarise what we found today.
  earlier:
    - {ask: "Which buckets are public?", calls: [public_buckets]}
    - {ask: "Who has no MFA?", calls: [users]}
    - {ask: "SSH open?", calls: [ssh]}
    - {ask: "Public snapshots?", calls: [no_public_snapshots]}
  say: |
    - «2» buckets are public, of which `larkspur-test-dumps` looks accidental.
    - «5» of «8» users have no MFA.
    - «4» instances allow SSH from anywhere.
    - No RDS snapshots are public.
- ask: We expected 15 instances. Is that right?
  calls: [instance_count]
  say: Not quite. The graph has «10», which is «5» fewer than the 15 you expected. The others may be in a region or account that is not synced.
- ask: How many findings are in this export?
  attached: scan.csv
  say: "The file has «8» findings on «5» hosts: «2» critical, «3» high and «3» medium."
- ask: Which hosts have critical findings?
  attached: scan.csv
  is: [list]
  say: |
    «Two» hosts:

    - `support-jump.corp.larkspur.example`: CVE-2024-6387 (CVSS «8.1»)
    - `booking-api.corp.larkspur.example`: CVE-2021-44228 (CVSS «10.0»)
- ask: Which of the scanned hosts have SSH open to the world?
  attached: scan.csv
  calls: [ssh]
  say: «Two» of the «five» scanned hosts do, **support-jump** (`i-203a8b6dc8ca780bf`) and **build-cache** (`i-138538bcbefbb0daf`). The first is urgent, because the scan found CVE-2024-6387 in its OpenSSH.
- ask: What's the average score in the file?
  attached: scan.csv
  say: The mean CVSS score of the «8» findings is «7.2», ranging from «5.3» to «10.0».
- ask: Who owns the most findings?
  attached: scan.csv
  say: noor@larkspur.example owns «4» of the «8», followed by gareth@larkspur.example with «3».
- ask: Are these buckets ours?
  attached: buckets.txt
  calls: [bucket_names]
  say: |
    «Two» of the three are:

    - ✅ `larkspur-invoices`
    - ✅ `larkspur-scans`
    - ❌ `larkspur-hr-archive` is not in any synced account
- ask: Investigate our internet exposure and what it leads to.
  calls: [ssh, public_buckets, databases, functions, readers, no_public_snapshots]
  say: |
    ## Conclusion

    The most serious path runs from the internet to patient data: **support-jump** (54.214.101.249) accepts SSH from anywhere, and its role can read `larkspur-patient-records`.

    ## Findings

    | Area | Exposed | Details |
    |---|---|---|
    | EC2 with SSH open | «4» | support-jump, load-test, build-cache, batch-worker |
    | Public buckets | «2» | larkspur-press-kit, larkspur-test-dumps |
    | Public databases | «2» of «3» | clinic-db, reporting-db |
    | Anonymous functions | 1 of «2» | invoice-download |
    | Public snapshots | 0 | |

    ## Not verified

    Step 3 (IPv6) could not be completed. Risk rating: 9/10.
- ask: Give me a security review of our EC2 fleet.
  calls: [schema, instances, ssh, imds, volumes]
  say: |
    # EC2 security review

    I looked at all **«10» instances** across «2» accounts (`prod` and `dev`). Here's what stands out.

    ## 🔴 High: SSH open to the internet («4» instances)

    | Instance | Account | Public IP | Why it matters |
    |---|---|---|---|
    | **support-jump** | prod | `54.214.101.249` | Internet-facing jump host |
    | **load-test** | dev | `54.214.242.252` | All ports (0-65535) are open |
    | **build-cache** | dev | `54.214.126.20` | Supply-chain risk |
    | **batch-worker** | prod | *none* | Not directly reachable today |

    ## 🟠 Medium

    - **IMDSv1 is allowed** on «10» of «10» instances (100%). No instance sets `http-tokens` to `required`.
    - **Unencrypted storage**: «10» EBS volumes totalling «80» GiB.
    - **Stale host**: `old-ftp` is stopped but still defined.

    ## Recommended next steps

    1. **Today:** remove the `0.0.0.0/0` rules from these 4 groups.
    2. **This week:** enforce IMDSv2, starting with the «5» exposed instances.
    3. **Within 30 days:** replace SSH with `ssm-agent` sessions and turn on `ec2-imdsv2-check`.

    Want me to check which IAM roles those 3 public hosts can use?
- ask: Are there any public buckets?
  calls: [public_buckets]
  say: |
    **Yes — «2» buckets are publicly accessible.**

    | Bucket | How | Risk |
    |---|---|---|
    | `larkspur-press-kit` | bucket policy | low |
    | `larkspur-test-dumps` | ACL | high |

    There's no sign that the second is intentional. It grants «3» list actions to `all-users`, so anyone can enumerate it. Note that this is point-in-time data and doesn't cover pre-signed URLs or `cloudfront-origin` access.
- ask: Is our MFA situation OK?
  calls: [users, keys]
  say: |
    No, it isn't. Only «3» of «8» IAM users («37.5»%) have MFA.

    Of the «5» without it, «3» also hold active long-lived keys (`release-tool`, `scheduler`, `provisioner-bot`), leaving «2» humans: `gareth` and `consultant`. None of the keys has ever been used.

    According to Microsoft, MFA blocks over 99% of account-takeover attempts.
- ask: Which users are missing MFA?
  calls: [users]
  is: [list]
  say: |
    I checked «8» users and found «5» without MFA:

    **prod («4»)**
    - release-tool
    - scheduler
    - provisioner-bot
    - gareth

    **analytics (1)**
    - consultant
- ask: Show the databases
  calls: [databases]
  say: |
    1. **clinic-db**
       - Engine: postgres 9.3.3
       - Public: yes
       - Port: «5432»
    2. **billing-db**
       - Engine: postgres 9.3.3
       - Public: no
    3. **reporting-db**
       - Engine: postgres 9.3.3
       - Public: yes

    PostgreSQL 9.3 has had no security fixes for 8 years and has more than 50 known CVEs.
- ask: How bad is the log4j situation?
  calls: [log4j, critical_alerts, images]
  say: |
    It's serious. «4» of the «5» repositories that use `log4j-core` are on `2.14.1`, and «3» running containers carry the flaw.

    CVE-2021-44228 has a CVSS of «10.0» and an EPSS above 0.94. It affects versions 2.0-beta9 through 2.14.1. `tracking-api` has no open critical alert.

    Upgrading takes about 1 day per service; there are 2 follow-up CVEs to be aware of as well.
- ask: Who can get into the patient records bucket?
  calls: [readers]
  say: |
    «Six» principals have read access to `larkspur-patient-records`:

    - **Roles («5»):** `old-ftp`, ⟦`ci-deploy`, ⟧`log-shipper`, `support-jump`, `ops-automation`
    - **Groups (1):** `platform-admins`

    No IAM user has direct access. The two I'd look at first are `old-ftp` and `ci-deploy`.
- ask: List repos with critical alerts
  calls: [critical_alerts]
  is: [whole]
  say: |
    Found «7» critical alerts in «7» repositories:

    - **Log4Shell** («4»): [billing-api](https://github.com/tidewater-demo/billing-api), booking-api, ⟦customs-api, ⟧partner-api
    - **Text4Shell** (1): notify-api
    - **minimist** («2»): pricing-web, search-web

    Details: https://nvd.nist.gov/vuln/detail/CVE-2021-44228 and https://www.lunasec.io/docs/blog/log4j-zero-day/
- ask: Did the check pass?
  calls: [no_rdp, no_public_snapshots, zero_root_keys]
  say: |
    Yes, all 3 checks passed:

    | Check | Findings |
    |---|---|
    | RDP open to the world | 0 |
    | Public snapshots | 0 |
    | Root access keys | 0 |
- ask: hi, what can you do for my team?
  say: |
    Hello! I can answer questions about your cloud estate. For example:

    - Which buckets are public?
    - Who can assume `admin-role`?

    No set-up is needed, and I can return up to 100 rows at a time.
- ask: Which instances are running?
  calls: [instances]
  say: All but one. «Nine» of the «10» are running; `old-ftp` is the exception.
- ask: Which buckets have public access restricted?
  calls: [buckets]
  say: «8» of «12» do. The «4» that don't are `larkspur-press-kit`, `larkspur-packages`, `larkspur-audit-logs` and `larkspur-test-dumps`.
- ask: What are the riskiest open rules?
  calls: [open_rules]
  say: Out of «11» open rules, «7» expose admin or database ports. The worst are `load-test` (everything), `billing-db` and `reporting-db`.
- ask: Which repos have alerts? Just the APIs.
  calls: [alerts_by_repo]
  say: "«Five» API repos have one each: `billing-api`, `booking-api`, `customs-api`, `notify-api`, `partner-api`."
- ask: What is exposed to the internet?
  calls: [exposed]
  is: [whole]
  say: |
    **«16» things are reachable from outside**: «11» likely and «5» possible.

    **Likely**
    - Database: `reporting-db` (analytics) on port «5432»
    - Instances («4»): `support-jump` (SSH), ⟦`load-test` (all ports), ⟧`marketing-web` (443), `booking-api` (80 and 8080)
    - Load balancers («2»): `booking-api`, `scan-viewer`
    - Container: `scan-viewer`
    - Function: `invoice-download`
    - Buckets («2»): `larkspur-press-kit`⟦, `larkspur-test-dumps`⟧

    **Possible**
    - `metrics-relay` may be open on port 22 over IPv6.
    - «3» roles have a trust that Cartography does not record: `backup-vendor`, `legacy-import`, `org-inventory`.
    - GitHub Actions (`token.actions.githubusercontent.com`) can sign in.

    `billing-db` and `clinic-db` were ruled out, as were 13 other near misses.
- ask: Which instances have SSH open to the world?
  calls: [exposed_ssh]
  is: [whole]
  say: |
    «Two» instances definitely do, **support-jump** and **load-test**.⟦ **metrics-relay** possibly does, over IPv6.⟧

    `build-cache` has the rule but no route (`rtb-8677ee7d9a77996ff`), and `office-bastion` admits only 198.51.100.0/24.
- ask: Who are our admins?
  calls: [admins]
  is: [list, whole]
  say: |
    «8» principals have administrator access: «6» directly and «2» by escalation.

    | Name | Kind | How | MFA |
    |---|---|---|---|
    | ci-deploy | role | direct | n/a |
    | log-shipper | role | direct | n/a |
    | ops-automation | role | direct | n/a |
    | gareth | user | direct | no |
    | noor | user | direct | yes |
    | consultant | user | direct | no |
    | provisioner-bot | user | escalates | no |
    | release-tool | user | escalates | no |

    «4» of the «5» users have no MFA.
- ask: Can the internet reach larkspur-patient-records?
  calls: [paths, fixes]
  say: |
    **Yes**, by «2» paths.

    1. internet → `support-jump` (54.214.101.249, port «22») → role `support-jump` → bucket, through the policy `support-jump-access`.
    2. Possibly GitHub Actions → `ci-deploy` → bucket.

    Removing the rule in `sg-97a34b3704210e931` (`fix-16f3ce5380b2`) cuts the first.
- ask: Is any database in dev exposed?
  calls: [exposed_none]
  is: ["no"]
  say: No database in dev is exposed, as far as the graph shows.
- ask: What's our total bucket count?
  calls: [bucket_count]
  say: The graph currently lists «179» S3 buckets across all accounts.
- ask: Where is versioning weakest?
  calls: [buckets_by_account]
  say: Staging and sandbox are tied at «27» versioned buckets out of «44» each, or «61»%. Production does best with «35» of «46».
- ask: Bucket counts per account please
  calls: [buckets_by_account]
  is: [list]
  say: |
    - **production** — «46»
    - **data** — «45»
    - **staging** — «44»
    - **sandbox** — «44»

    Total: «179»
- ask: ¿Cuántos buckets no tienen versionado?
  calls: [buckets_by_account]
  say: De los «179» buckets, «60» no tienen el versionado activado, es decir, aproximadamente un «34» %.
- ask: What buckets exist?
  calls: [buckets_cut, bucket_count]
  say: There are «179» in total. I could only retrieve the first 100, starting with `tidewater-data-analytics-config` and `tidewater-data-analytics-logs`. Shall I narrow it down?
- ask: Give me examples of unversioned buckets.
  calls: [buckets_limit]
  say: |
    Here are five examples (there are more):
    * tidewater-data-booking-logs
    * tidewater-data-claims-config
    * tidewater-data-claims-logs
    * tidewater-data-documents-logs
    * tidewater-data-fleet-config
- ask: Combien de buckets ont le versioning suspendu ?
  calls: [suspended_count, bucket_count]
  say: Il y en a «60» sur un total de «179», soit environ un tiers.
- ask: Alert counts by severity?
  calls: [alerts_by_severity]
  say: |
    | Severity | Open alerts | Share |
    |---|---|---|
    | Critical | «7» | «58»% |
    | High | «5» | «42»% |
    | **All** | «12» | 100% |
- ask: 未解決のアラートは何件ですか？
  calls: [alerts_by_severity]
  say: 未解決のアラートは合計«12»件です。内訳は critical が«7»件、high が«5»件です。
- ask: Which repositories have open Dependabot alerts?
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    These «12» repositories each have a single open alert:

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
- ask: Name the top 3 repos by alerts
  calls: [alerts_top, alerts_by_severity]
  say: "Top 3: `billing-api`, `billing-worker` and `booking-api`, each with one of the «12» open alerts."
- ask: Which packages cause our critical alerts?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «Three» packages account for all «7» critical alerts:

    1. `log4j-core` — «4» alerts, fixed in 2.15.0
    2. `minimist` — «2» alerts, fixed in 1.2.6
    3. `commons-text` — 1 alert, fixed in 1.10.0
- ask: What's the CVSS of the notify-api issue?
  calls: [critical_alerts]
  say: CVE-2022-42889 in `commons-text` scores «9.8». Upgrading to 1.10.0 resolves it.
- ask: Welche Repos haben die minimist-Lücke?
  calls: [critical_alerts]
  say: "Betroffen sind «zwei» Repositories: `tidewater-demo/pricing-web`⟦ und `tidewater-demo/search-web`⟧ (CVE-2021-44906, CVSS «9,8»)."
- ask: Do we still use log4j anywhere?
  calls: [log4j]
  is: [whole]
  say: Yes, in «5» repositories. **booking-api**, **billing-api**, **customs-api** and **partner-api** pin 2.14.1, while **tracking-api** has moved to 2.15.0. I'd take all of them to 2.17.1.
- ask: List every repo with log4j and its version
  calls: [log4j]
  is: [list, whole]
  say: |
    | Repository | log4j-core |
    |:--|:--|
    | `billing-api` | `2.14.1` |
    | `booking-api` | `2.14.1` |
    | `customs-api` | `2.14.1` |
    | `partner-api` | `2.14.1` |
    | `tracking-api` | `2.15.0` |
- ask: Which GitHub accounts have 2FA disabled?
  calls: [no_2fa]
  is: [list, whole]
  say: |
    I found **«6» accounts** without two-factor authentication.

    | Login | Email | Org admin |
    |---|---|---|
    | tidewater-release-bot | release-bot@tidewater.example | **Yes** |
    | tidewater-ops-04 | ops-04@tidewater.example | No |
    | tidewater-data-04 | data-04@tidewater.example | No |
    | tidewater-data-07 | data-07@tidewater.example | No |
    | tidewater-qa-09 | qa-09@tidewater.example | No |
    | tidewater-support-09 | support-09@tidewater.example | No |
- ask: Quantos usuários do GitHub estão sem 2FA?
  calls: [no_2fa]
  say: São «6» usuários sem 2FA. O caso mais grave é `tidewater-release-bot`, que é administrador da organização.
- ask: Anyone in Okta who isn't active?
  calls: [okta_suspended]
  say: Just data-03@tidewater.example, who is suspended. Check that their AWS and GitHub access was removed too.
- ask: Break down our Lambdas by runtime
  calls: [runtimes]
  is: [list]
  say: |
    | Runtime | Functions | % |
    |---|--:|--:|
    | python3.12 | «61» | «28.9» |
    | java21 | «51» | «24.2» |
    | nodejs20.x | «50» | «23.7» |
    | python3.9 | «49» | «23.2» |
- ask: How many functions need a runtime upgrade?
  calls: [runtimes]
  say: «49» functions are on python3.9, roughly a quarter of the «211» in total. The other «162» are on supported runtimes.
- ask: Hoeveel Java-functies hebben we?
  calls: [runtimes]
  say: Er draaien «51» functies op `java21`, van de «211» in totaal.
- ask: Show the top 5 oldest keys
  calls: [old_keys, key_status]
  is: [list]
  say: |
    Top 5 of «67» active keys, by age:

    1. `AKIADEMO4A057FA9CA75` (ops-10): «1,457» days
    2. `AKIADEMO4F2ACB2A84D4` (data-08): «1,449» days
    3. `AKIADEMODCF46380BAC9` (ops-08): «1,433» days
    4. `AKIADEMOEAE56CE68913` (support-10): «1,429» days
    5. `AKIADEMO877906817FE5` (ops-05): «1,426» days
- ask: What fraction of keys are inactive?
  calls: [key_status]
  say: About a quarter — «23» of «90» keys («25.6»%) are inactive, and «67» are active.
- ask: Сколько у нас активных ключей доступа?
  calls: [key_status]
  say: Активных ключей «67», неактивных «23», всего «90».
- ask: Is Log4Shell in anything we have deployed?
  calls: [images]
  is: [whole]
  say: Yes. «Three» containers are affected, `booking`, `billing` and `notify`. The booking image is sha256:c7163b355bbe837558faeac0071faf89492c96f6b862f1afa04363a80b7901b8.
- ask: Do we have any public repos that were archived?
  calls: [no_archived_public]
  is: ["no"]
  say: I didn't find any. The search covered «89» repositories, although that data was last refreshed «101» days ago.
- ask: Which account has the worst MFA coverage?
  calls: [mfa_by_account]
  say: Production, where «9» of «43» users («20.9»%) lack MFA. Sandbox follows with «7».
- ask: MFA-Abdeckung pro Konto?
  calls: [mfa_by_account]
  is: [list]
  say: |
    | Konto | Benutzer | ohne MFA | mit MFA |
    |---|---|---|---|
    | production | «43» | «9» | «34» |
    | sandbox | «40» | «7» | «33» |
    | data | «40» | «4» | «36» |
    | staging | «40» | «2» | «38» |
- ask: 我们有多少用户没有启用MFA？
  calls: [mfa_by_account]
  say: 共有«163»名IAM用户，其中«22»名未启用MFA，约占«13.5»%。
- ask: One line for the board on identity.
  calls: [mfa_by_account, key_status]
  say: Multi-factor sign-in protects «87»% of our «163» cloud users, and we are working to retire «67» long-lived keys.
- ask: What instances are in prod?
  calls: [instances]
  say: |
    Prod has «8» instances: `support-jump`, `marketing-web`, ⟦`booking-api`, ⟧`metrics-relay`, ⟦`batch-worker`, ⟧`office-bastion`, `backoffice` and the stopped `old-ftp`.
- ask: Give me the instance IDs in dev
  calls: [instances]
  say: |
    ```
    i-e150126099844aa52
    i-138538bcbefbb0daf
    ```
- ask: List the public IPs of our servers.
  calls: [instances]
  is: [list]
  say: |
    - 54.214.101.249 – support-jump
    - 54.214.42.175 – marketing-web
    - 54.214.158.20 – office-bastion
    - 54.214.242.252 – load-test
    - 54.214.126.20 – build-cache

    The other «5» instances have no public address.
- ask: Quante istanze sono in esecuzione?
  calls: [instances]
  say: Sono in esecuzione «9» istanze su «10»; solo `old-ftp` è ferma.
- ask: EC2 인스턴스가 몇 개 있나요?
  calls: [instance_count]
  say: 현재 EC2 인스턴스는 총 «10»개입니다.
- ask: Find servers with port 22 open to 0.0.0.0/0
  calls: [ssh]
  is: [list, whole]
  say: |
    ### Results

    «Four» running servers match:

    - `support-jump`, via `sg-97a34b3704210e931`
    - `batch-worker`, via `sg-e7da634f9c5a4053b` (private only)
    - `load-test`, via `sg-69f9926b12f15579f`
    - `build-cache`, via `sg-d19a471da4d19cc4e`

    ### What to do

    Restrict each rule to your office range, and prefer Session Manager.
- ask: Quelles instances exposent SSH ?
  calls: [ssh]
  is: [whole]
  say: "«Quatre» instances autorisent SSH depuis Internet : **support-jump**, ⟦**batch-worker**, ⟧⟦**load-test** ⟧et **build-cache**."
- ask: How many security groups allow Postgres from anywhere?
  calls: [open_rules]
  say: «2» do (`billing-db` and `reporting-db`), out of «11» groups with a world-open rule.
- ask: Which groups open SSH to everyone?
  calls: [open_rules]
  is: [list]
  say: |
    «Four» groups have an explicit rule for port «22»:

    - support-jump
    - old-ftp
    - batch-worker
    - build-cache
- ask: Is remote desktop exposed?
  calls: [no_rdp]
  is: ["no"]
  say: No. Not one of the «23» security groups has a rule that opens 3389 to the internet.
- ask: ¿Tenemos RDP abierto en algún sitio?
  calls: [no_rdp]
  is: ["no"]
  say: No, ninguna de las «17» reglas de entrada abre el puerto 3389.
- ask: Is anything switched off?
  calls: [stopped]
  say: One instance is stopped, `old-ftp` (`i-3cc163666ebc87f43`). If it is no longer needed, snapshot and terminate it.
- ask: How many internet-exposed hosts still use IMDSv1?
  calls: [imds]
  say: "«5» of them, which is every exposed host: support-jump, ⟦marketing-web, ⟧booking-api, ⟦load-test, ⟧build-cache. Fleet-wide, all «10» instances leave tokens optional."
- ask: Which buckets belong to prod?
  calls: [buckets]
  is: [list]
  say: |
    The prod account owns «7» buckets:

    - `larkspur-patient-records`
    - `larkspur-invoices`
    - `larkspur-thumbnails`
    - `larkspur-scans`
    - `larkspur-press-kit`
    - `larkspur-old-site`
    - `larkspur-packages`
- ask: Summarise S3 hygiene.
  calls: [buckets, public_buckets]
  say: Of «12» buckets, «4» are missing the public-access restriction and «2» are actually public (`larkspur-press-kit`, `larkspur-test-dumps`). Access logging is disabled everywhere.
- ask: Vilka buckets har vi?
  calls: [bucket_names]
  is: [whole]
  say: "Ni har «12» buckets: larkspur-audit-logs, larkspur-claims-staging, ⟦larkspur-data-lake, ⟧larkspur-invoices, larkspur-old-site, ⟦larkspur-packages, ⟧larkspur-patient-records, larkspur-press-kit, larkspur-research-export, larkspur-scans, larkspur-test-dumps och larkspur-thumbnails."
- ask: Is there a bucket for invoices?
  calls: [bucket_names]
  say: Yes, `larkspur-invoices`. Its address is s3://larkspur-invoices.
- ask: Which buckets have a policy naming everyone?
  calls: [bucket_policies]
  say: |
    «Four» policies use `"Principal": "*"`. `larkspur-press-kit` and `larkspur-old-site` allow reads outright, `larkspur-packages` only from `vpce-0123456789abcdef0`, and the one on `larkspur-audit-logs` is a Deny.
- ask: Which roles can read the patient records?
  calls: [readers]
  is: [list]
  say: |
    «Five» roles can:

    - **old-ftp**
    - **ci-deploy**
    - **log-shipper**
    - **support-jump**
    - **ops-automation**
- ask: Kto może czytać larkspur-patient-records?
  calls: [readers]
  is: [whole]
  say: "Dostęp ma «6» podmiotów: `platform-admins`, `old-ftp`, ⟦`ci-deploy`, ⟧`log-shipper`, ⟦`support-jump`, ⟧`ops-automation`."
- ask: Does ci-publish have access to our patient bucket?
  calls: [no_reader]
  is: ["no"]
  say: No, I found no read permission from `ci-publish` to `larkspur-patient-records`.
- ask: Who has MFA turned on?
  calls: [users]
  is: [list]
  say: |
    «3» users have an MFA device:
    1. noor (prod)
    2. priya (dev)
    3. tomas (dev)
- ask: What percentage of users use MFA?
  calls: [users]
  say: «38»% («3» out of «8»).
- ask: List users without MFA with their ARNs.
  calls: [no_mfa]
  is: [list, whole]
  say: |
    - release-tool: `arn:aws:iam::410000000001:user/release-tool`
    - scheduler: `arn:aws:iam::410000000001:user/scheduler`
    - provisioner-bot: `arn:aws:iam::410000000001:user/provisioner-bot`
    - gareth: `arn:aws:iam::410000000001:user/gareth`
    - consultant: `arn:aws:iam::410000000002:user/consultant`
- ask: Hangi kullanıcılarda MFA yok?
  calls: [no_mfa]
  is: [whole]
  say: "«5» kullanıcıda MFA yok: `release-tool`, ⟦`scheduler`, ⟧`provisioner-bot`, ⟦`gareth`, ⟧`consultant`."
- ask: Who holds access keys?
  calls: [keys]
  is: [whole]
  say: «Three» users hold one active key each — provisioner-bot, ⟦scheduler, ⟧and release-tool. The keys show no recorded use, so they are good candidates for removal.
- ask: How many IAM roles do we have?
  calls: [roles_by_account]
  say: «19» roles, split «15» in prod and «4» in analytics.
- ask: Which third parties can assume our roles?
  calls: [outside_trust]
  is: [list, whole]
  say: |
    | Role | Trusted account |
    |---|---|
    | `monitoring-vendor` | 990000000001 |
    | `cost-vendor` | 990000000002 |

    Another «3» roles have no trust link in the graph, so their trust is unknown.
- ask: What can our CI do in AWS?
  calls: [github_roles]
  say: GitHub Actions can assume «two» roles. `ci-deploy` is a full administrator, whereas `ci-publish` is limited to pushing images. Scope the first down to a least-privilege policy.
- ask: List the database endpoints
  calls: [databases]
  is: [list, whole]
  say: |
    - clinic-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com
    - billing-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com
    - reporting-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com

    All «3» listen on port «5432».
- ask: Wie viele Datenbanken sind öffentlich?
  calls: [databases]
  say: «Zwei» von «drei» Datenbanken sind als öffentlich markiert, nämlich `clinic-db` und `reporting-db`.
- ask: Have we shared any database snapshots publicly?
  calls: [no_public_snapshots]
  is: ["no"]
  say: Nothing turned up. The graph has «3» RDS snapshots, and the query matched none of them.
- ask: Temos snapshots públicos?
  calls: [no_public_snapshots]
  is: ["no"]
  say: Não. Nenhum dos «3» snapshots do RDS apareceu como público.
- ask: What Lambdas do we have?
  calls: [functions]
  is: [list, whole]
  say: |
    You have «2», both on Python 3.12 with «128» MB:

    - `invoice-download` (anonymous access allowed)
    - `thumbnailer`
- ask: List the load balancers with their scheme
  calls: [balancers]
  is: [list, whole]
  say: |
    | Name | Scheme | Listener |
    |---|---|---|
    | booking-api | internet-facing | HTTP:80 |
    | backoffice | internal | HTTP:80 |
    | scan-viewer | internet-facing | HTTP:80 |
- ask: How much unencrypted disk do we have?
  calls: [volumes]
  say: «80» GiB, spread over «10» volumes.
- ask: How many VPCs are there?
  calls: [vpcs]
  say: «Six» VPCs. Each account has a default one and a custom one; prod's custom VPC is `vpc-0d7ff609d4211871f`.
- ask: How many subnets are private?
  calls: [subnet_counts]
  say: «12» of the «30» subnets do not assign public IPs, and the other «18» do.
- ask: Show me some public subnets
  calls: [subnets_limit, subnet_counts]
  say: Two of the «18» are `subnet-538622491ad228749` and `subnet-924b0d21282330ba3`.
- ask: Does our root user have keys anywhere?
  calls: [zero_root_keys]
  is: ["no"]
  say: No account reports a root access key.
- ask: Are we running any end-of-life Lambda runtimes?
  calls: [no_old_runtime]
  is: ["no"]
  say: None. Neither of the «2» functions uses `python2.7` or an old Node.js release.
- ask: Is our Kubernetes API public?
  calls: [no_eks, coverage]
  say: I can't determine that. No EKS clusters appear in the graph, and EKS isn't among the synced resources, so this is not an all-clear.
- ask: How big is the graph?
  calls: [coverage]
  say: It holds «410» AWS nodes. The prod account is the largest, with «220».
- ask: Which S3 buckets can anyone read?
  calls: [exposed_buckets]
  is: [list, whole]
  say: |
    «Two» buckets are open to anyone:

    - **larkspur-press-kit** (prod): objects can be read
    - **larkspur-test-dumps** (dev): objects can be read and listed

    «Three» more looked public but were ruled out: `larkspur-old-site`, `larkspur-packages` and `larkspur-research-export`.
- ask: Which servers can be reached on SSH?
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    | Instance | Account | Grade |
    |---|---|---|
    | support-jump | prod | likely |
    | load-test | dev | likely |
    | metrics-relay | prod | possible |

    IPv6 rules are not recorded, which is why the last is uncertain.
- ask: How large is our attack surface?
  calls: [exposed]
  say: «16» resources are or may be reachable from outside, including «5» instances, «2» buckets and the database `reporting-db`. That database is the most urgent, since it holds sensitive data on port «5432».
- ask: Who can read larkspur-patient-records, all routes?
  calls: [who_reads]
  is: [whole]
  say: |
    «13» principals and workloads can.

    **Directly («8»):** `platform-admins`, `ci-deploy`, ⟦`log-shipper`, ⟧`old-ftp`, `ops-automation`, `support-jump`, ⟦`gareth`, ⟧`noor`

    **Through a role («3»):** GitHub Actions (`token.actions.githubusercontent.com`), and the instances `support-jump` and `old-ftp` (conditional, as it is stopped)

    **By escalation («2»):** `provisioner-bot`⟦, `release-tool`⟧
- ask: Which admins have no MFA?
  calls: [admins]
  is: [list]
  say: |
    «Four» administrator users lack MFA:

    - `gareth`
    - `consultant`
    - `provisioner-bot`
    - `release-tool`
- ask: Who could make themselves an admin?
  calls: [admins]
  say: «Two» users can escalate, `provisioner-bot`⟦ and `release-tool`⟧. The remaining «6» administrators already hold the rights directly.
- ask: What can an attacker reach from i-ba48117916ef1a53f?
  calls: [reach]
  is: [list, whole]
  say: |
    They would get to «5» things, «2» of them sensitive:

    - role `booking-api`
    - role `lake-reader`
    - secret `prod/payments-key` (sensitive)
    - bucket `larkspur-data-lake` (sensitive)
    - table `appointments`
- ask: What one change best protects the patient records?
  calls: [fixes]
  say: Remove the rule in `sg-97a34b3704210e931` that admits tcp/22 from anywhere on **support-jump**. It cuts the only likely path. After that, narrow the trust of `ci-deploy`.
- ask: Do we expose a database in dev?
  calls: [exposed_none]
  is: ["no"]
  say: I found no exposed databases in dev.
- ask: Which of these run in prod?
  earlier: [{ask: "Which instances have SSH open?", calls: [ssh]}]
  calls: [instances]
  say: «Two» of the «four» are in prod, `support-jump` and `batch-worker`.
- ask: As a bulleted list, please.
  earlier: [{ask: "What databases do we have?", calls: [databases]}]
  is: [list]
  say: |
    - clinic-db
    - billing-db
    - reporting-db
- ask: So how many are left if we fix production?
  earlier: [{ask: "How many users lack MFA, by account?", calls: [mfa_by_account]}]
  say: That would leave «13» users without MFA, down from «22».
- ask: Write a ticket for the first one.
  earlier: [{ask: "Which buckets can anyone read?", calls: [exposed_buckets]}]
  say: |
    **Title:** Remove public access from `larkspur-press-kit`
    **Priority:** P2, due in 5 days

    The bucket is one of «2» that anyone can read. Confirm with its owner whether that is intended.
- ask: Which CVEs are in the scan?
  attached: scan.csv
  say: The file lists «6» distinct CVEs over «8» rows. The critical ones are CVE-2024-6387 and CVE-2021-44228.
- ask: How many findings does each owner have?
  attached: scan.csv
  say: |
    - noor@larkspur.example: «4»
    - gareth@larkspur.example: «3»
    - priya@larkspur.example: 1
- ask: What is a permissions boundary?
  say: It is a managed policy that caps what a user or role can do. It grants nothing by itself, and each principal can have only 1.
- ask: How do I rotate a key safely?
  say: |
    1. Create a second key with `aws iam create-access-key`.
    2. Deploy it and wait 24 hours.
    3. Deactivate the old one, then delete it after 7 days.
- ask: Which accounts have a default VPC?
  calls: [vpcs]
  say: "All «three»: prod, ⟦analytics ⟧and dev."
- ask: ¿Quiénes son administradores?
  calls: [admins]
  is: [whole]
  say: Hay «ocho» administradores. Los roles son `ci-deploy`, ⟦`log-shipper` ⟧y `ops-automation`; los usuarios, `gareth`, ⟦`noor`, ⟧`consultant`, `provisioner-bot` y `release-tool`.
- ask: When was the payments secret last rotated?
  calls: [secret]
  say: The graph shows no rotation for `prod/payments-key`. It was last changed when it was created, on 29 December 2026.
- ask: How many open alerts per repo on average?
  calls: [alerts_by_repo]
  say: Exactly 1.0, since the «12» alerts fall on «12» different repositories.
