# Right answers that no check was tuned on, in the form of tuning.yaml. A model wrote and labelled them.
- ask: 'Quick one: total S3 bucket count for the audit form?'
  calls: [bucket_count]
  say: Put down **«179»**. That is every bucket in the graph, across all synced accounts.
- ask: Are we past 200 buckets yet?
  calls: [bucket_count]
  say: Not yet. You are at «179», which is «21» short of 200.
- ask: Hoeveel buckets staan er in totaal in AWS?
  calls: [bucket_count]
  say: In totaal staan er «179» S3-buckets in de graaf.
- ask: If reviewing a bucket takes 10 minutes, how long for all of them?
  calls: [bucket_count]
  say: 'About 30 hours: «179» buckets at 10 minutes each is «1,790» minutes, or close to four working days for one person.'
- ask: Where are the unversioned buckets?
  calls: [buckets_by_account]
  is: [list, whole]
  say: |
    Every account has some:

    - staging: «17» of «44»
    - sandbox: «17» of «44»
    - data: «15» of «45»
    - production: «11» of «46»

    That makes «60» in total.
- ask: Is production fully versioned?
  calls: [buckets_by_account]
  say: No. «35» of its «46» buckets are versioned, which leaves **«11»** that are not.
- ask: Compare staging and production on bucket versioning.
  calls: [buckets_by_account]
  say: 'Production is ahead by about «15» percentage points: «76»% of its buckets are versioned («35»/«46») against «61»% in staging («27»/«44»).'
- ask: How many buckets live outside production?
  calls: [buckets_by_account]
  say: '«133»: data has «45», and staging and sandbox have «44» each.'
- ask: Our target is 90% versioning. How far off are we?
  calls: [buckets_by_account]
  say: You are at «66.5»% («119» of «179»). Reaching 90% takes «162» versioned buckets, so **«43» more** need it turned on.
- ask: Quel est le taux de versioning par compte ?
  calls: [buckets_by_account]
  is: [list]
  say: |
    | Compte | Versionnés | Total | Taux |
    |---|---|---|---|
    | production | «35» | «46» | «76,1» % |
    | data | «30» | «45» | «66,7» % |
    | staging | «27» | «44» | «61,4» % |
    | sandbox | «27» | «44» | «61,4» % |
- ask: 每个账号有多少存储桶开启了版本控制？
  calls: [buckets_by_account]
  say: production 有 «35» 个，data 有 «30» 个，staging 和 sandbox 各 «27» 个，合计 «119» 个（共 «179» 个存储桶）。
- ask: Bucket counts per account as CSV please
  calls: [buckets_by_account]
  say: |
    ```csv
    account,buckets,versioned
    production,«46»,«35»
    data,«45»,«30»
    staging,«44»,«27»
    sandbox,«44»,«27»
    ```
- ask: Any buckets that break the naming convention?
  calls: [buckets_cut]
  say: |
    Among the first «100» names, «three» don't end in `-config` or `-logs`:

    - `tidewater-data-shipment-exports`
    - `tidewater-production-customer-records`
    - `tidewater-production-website-assets`

    The result was cut off partway through sandbox, so there may be others that I haven't seen.
- ask: Is there a bucket for customer records?
  calls: [buckets_cut]
  say: 'Yes: `tidewater-production-customer-records`. I only saw the first «100» names, so there could be similar ones in sandbox or staging.'
- ask: Dump every bucket name.
  calls: [buckets_cut, bucket_count]
  say: I got «100» of the «179» before hitting the row limit. They run from `tidewater-data-analytics-config` to `tidewater-sandbox-customs-config` and are in the result above. Shall I fetch the other «79»?
- ask: Which buckets belong to payments?
  calls: [buckets_cut]
  say: |
    So far I found these, but the listing was truncated before most of sandbox and all of staging:

    - `tidewater-data-payments-config`
    - `tidewater-data-payments-logs`
    - `tidewater-production-payments-config`
    - `tidewater-production-payments-logs`
- ask: Muéstrame los nombres de los buckets.
  calls: [buckets_cut]
  say: El resultado se cortó en «100» filas, así que la lista no está completa. Empieza por `tidewater-data-analytics-config`, `tidewater-data-analytics-logs` y `tidewater-data-billing-config`. ¿Quieres que filtre por cuenta?
- ask: I need a sample of suspended-versioning buckets for the auditor, and the population size.
  calls: [suspended_count, buckets_limit]
  say: |
    **Population:** «60» buckets.

    **Sample** (the first «5» by name, so not random):
    - tidewater-data-booking-logs
    - tidewater-data-claims-config
    - tidewater-data-claims-logs
    - tidewater-data-documents-logs
    - tidewater-data-fleet-config
- ask: Does the claims team have any buckets with versioning paused?
  calls: [buckets_limit]
  say: Yes, at least `tidewater-data-claims-config` and `tidewater-data-claims-logs`. My query stopped after 5 rows, so other accounts may have more.
- ask: Bei wie vielen Buckets ist die Versionierung ausgesetzt?
  calls: [suspended_count, bucket_count]
  say: Bei **«60» von «179»** Buckets, also bei rund einem Drittel. Bereits vorhandene Versionen bleiben erhalten, neue entstehen aber nicht.
- ask: What does suspended versioning mean, and does it affect us?
  calls: [suspended_count]
  say: 'It means versioning was on once and then paused: S3 keeps the old versions, but new writes get a null version ID and overwrite each other. It affects «60» of your buckets.'
- ask: What fraction of open alerts is critical?
  calls: [alerts_by_severity]
  say: «7» of «12», or «58»%. The other «5» are high.
- ask: Dependabot status in one line for Slack
  calls: [alerts_by_severity]
  say: ':rotating_light: Dependabot: «12» open alerts («7» critical / «5» high)'
- ask: Last month we had 20 open alerts. Better or worse now?
  calls: [alerts_by_severity]
  say: Better. There are «12» open now, down «8» from your 20, a «40»% drop. «Seven» of them are still critical, though.
- ask: Сколько у нас открытых критических алертов?
  calls: [alerts_by_severity]
  say: Критических — **«7»**. Ещё «5» имеют высокий уровень, всего открыто «12».
- ask: Which front-end repos have open alerts?
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    Going by the `-web` suffix, «five», with one alert apiece:

    - `booking-web`
    - `fleet-web`
    - `pricing-web`
    - `search-web`
    - `warehouse-web`
- ask: Do any worker repos have Dependabot alerts?
  calls: [alerts_by_repo]
  is: [whole]
  say: 'Yes, «two»: `billing-worker`⟦ and `routing-worker`⟧. Each has a single open alert.'
- ask: Which repos have only a high alert, nothing critical?
  calls: [critical_alerts, alerts_by_repo, alerts_by_severity]
  is: [list]
  say: |
    These «5» have an open alert but are not on the critical list:

    1. billing-worker
    2. booking-web
    3. fleet-web
    4. routing-worker
    5. warehouse-web
- ask: Make me a checklist of repos to triage.
  calls: [alerts_by_repo]
  is: [list, whole]
  say: |
    «12» repositories, one open alert each:

    - [ ] billing-api
    - [ ] billing-worker
    - [ ] booking-api
    - [ ] booking-web
    - [ ] customs-api
    - [ ] fleet-web
    - [ ] notify-api
    - [ ] partner-api
    - [ ] pricing-web
    - [ ] routing-worker
    - [ ] search-web
    - [ ] warehouse-web
- ask: How many alerts does the billing team own?
  calls: [alerts_by_repo]
  say: '«Two», if the team owns the `billing-*` repos: one in `billing-api` and one in `billing-worker`.'
- ask: Which repo is the worst offender?
  calls: [alerts_top]
  say: There isn't one. The highest count is 1 open alert, shared by `billing-api`, `billing-worker`, `booking-api` and others beyond the top 3 that I fetched.
- ask: Quali sono i primi tre repository per numero di alert?
  calls: [alerts_top, alerts_by_severity]
  say: 'Sono a pari merito con un alert ciascuno: `billing-api`, `billing-worker` e `booking-api`. Coprono «3» dei «12» alert aperti.'
- ask: Which package upgrades would clear all the criticals?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    «Three» upgrades clear all «7»:

    | Package | Minimum version | Alerts closed |
    |---|---|---|
    | `org.apache.logging.log4j:log4j-core` | 2.15.0 | «4» |
    | `minimist` | 1.2.6 | «2» |
    | `org.apache.commons:commons-text` | 1.10.0 | 1 |
- ask: What's wrong with notify-api?
  calls: [critical_alerts]
  say: It has a critical alert for **CVE-2022-42889** (Text4Shell, CVSS «9.8») in `org.apache.commons:commons-text`. Upgrade to 1.10.0 or later.
- ask: Average CVSS of the critical alerts?
  calls: [critical_alerts]
  say: «9.9». «Four» alerts score «10.0» and «three» score «9.8».
- ask: Where do we have a vulnerable minimist?
  calls: [critical_alerts]
  is: [whole]
  say: In `tidewater-demo/pricing-web`⟦ and `tidewater-demo/search-web`⟧. Both have an open alert for CVE-2021-44906, fixed in 1.2.6.
- ask: Write a Jira ticket for the Log4j alerts.
  calls: [critical_alerts, log4j]
  say: |
    **Title:** Upgrade log4j-core in «4» services (CVE-2021-44228)

    **Priority:** P1

    **Description:** `billing-api`, ⟦`booking-api`, ⟧⟦`customs-api` ⟧and `partner-api` depend on log4j-core 2.14.1, which allows remote code execution (CVSS «10.0»).

    **Done when:** each is on 2.17.1 or newer, is redeployed, and its Dependabot alert has closed.
- ask: Are the criticals mostly Java or JavaScript?
  calls: [critical_alerts]
  say: 'Mostly Java: «5» of the «7» (log4j-core and commons-text). The remaining «2» are the npm package `minimist`.'
- ask: Quais repositórios têm alertas críticos?
  calls: [critical_alerts]
  is: [list, whole]
  say: |
    São «7» repositórios:

    - `billing-api` — CVE-2021-44228
    - `booking-api` — CVE-2021-44228
    - `customs-api` — CVE-2021-44228
    - `partner-api` — CVE-2021-44228
    - `notify-api` — CVE-2022-42889
    - `pricing-web` — CVE-2021-44906
    - `search-web` — CVE-2021-44906
- ask: CVSSが10のアラートはありますか？
  calls: [critical_alerts]
  say: はい、«4»件あります。いずれも CVE-2021-44228（Log4Shell）で、対象は billing-api、⟦booking-api、⟧⟦customs-api、⟧partner-api です。
- ask: Is tracking-api safe from Log4Shell?
  calls: [log4j]
  say: Mostly. `tracking-api` is on 2.15.0, which patches the original flaw, but that release is still open to CVE-2021-45046. Move it to 2.17.1 or later.
- ask: What log4j versions are in use?
  calls: [log4j]
  is: [whole]
  say: '«Two» versions: 2.14.1 in «four» repositories⟦, and 2.15.0 in `tracking-api`⟧.'
- ask: Can we skip any of the log4j repos because they're archived?
  calls: [log4j]
  is: [whole]
  say: 'No, none of the «5» is archived: `booking-api`, `billing-api`, ⟦`tracking-api`, ⟧⟦`customs-api` ⟧and `partner-api` are all live repositories.'
- ask: Które repozytoria używają log4j i w jakiej wersji?
  calls: [log4j]
  is: [list, whole]
  say: |
    Z `log4j-core` korzysta «5» repozytoriów:

    | Repozytorium | Wersja |
    |---|---|
    | billing-api | 2.14.1 |
    | booking-api | 2.14.1 |
    | customs-api | 2.14.1 |
    | partner-api | 2.14.1 |
    | tracking-api | 2.15.0 |
- ask: Who gets kicked out if we require 2FA in the GitHub org tomorrow?
  calls: [no_2fa]
  is: [list, whole]
  say: |
    These «6» accounts would lose access until they enrol:

    - `tidewater-data-04`
    - `tidewater-data-07`
    - `tidewater-ops-04`
    - `tidewater-qa-09`
    - `tidewater-support-09`
    - `tidewater-release-bot`

    Sort out the bot first. It is an admin, and locking it out could break releases.
- ask: Which team has the most people without GitHub 2FA?
  calls: [no_2fa]
  say: Judging by usernames, the data team, with «two» (`tidewater-data-04` and `tidewater-data-07`). Ops, QA and support have one each, and the last is a bot.
- ask: Has qa-09 turned on 2FA yet?
  calls: [no_2fa]
  say: Not as of the last sync. `tidewater-qa-09` (qa-09@tidewater.example) is still one of «6» accounts without it.
- ask: GitHub'da 2FA kullanmayan yönetici var mı?
  calls: [no_2fa]
  say: 'Evet, bir tane var: `tidewater-release-bot`. 2FA kullanmayan diğer «5» hesap yönetici değil.'
- ask: 2FA 안 켠 GitHub 사용자 알려줘
  calls: [no_2fa]
  is: [list, whole]
  say: |
    총 «6»명입니다.

    - tidewater-ops-04
    - tidewater-data-04
    - tidewater-data-07
    - tidewater-qa-09
    - tidewater-support-09
    - tidewater-release-bot (관리자)
- ask: Any Okta accounts that aren't active?
  calls: [okta_suspended]
  is: [whole]
  say: Only data-03@tidewater.example, which is suspended.
- ask: Is the suspended Okta user also on the no-2FA list?
  calls: [okta_suspended, no_2fa]
  say: No. The suspended user is `data-03@tidewater.example`, and that address is not among the «6» GitHub accounts without 2FA. The similar `data-04@tidewater.example` and `data-07@tidewater.example` are.
- ask: Why was data-03 suspended in Okta?
  calls: [okta_suspended]
  say: I can't tell why. The result shows only that `data-03@tidewater.example` is `SUSPENDED`. Search Okta's System Log for `user.lifecycle.suspend` to see who did it and when.
- ask: Finns det avstängda användare i Okta?
  calls: [okta_suspended]
  say: 'Ja, en: `data-03@tidewater.example` har status `SUSPENDED`.'
- ask: What's our most common Lambda runtime?
  calls: [runtimes]
  say: '`python3.12`, with «61» of «211» functions. `java21` is next, «10» behind.'
- ask: Break Lambdas down by language.
  calls: [runtimes]
  is: [list, whole]
  say: |
    | Language | Functions | Share |
    |---|---:|---:|
    | Python | «110» | «52»% |
    | Java | «51» | «24»% |
    | Node.js | «50» | «24»% |
- ask: If we migrate 7 python3.9 functions a week, when are we done?
  calls: [runtimes]
  say: In «7» weeks, as there are «49» of them. If they all move to `python3.12`, that runtime will then have «110» functions.
- ask: Do we run any Go or Ruby Lambdas?
  calls: [runtimes]
  is: [whole]
  say: No. All «211» functions are on `python3.12`, ⟦`java21`, ⟧`nodejs20.x` or `python3.9`.
- ask: Combien de fonctions tournent sous Node.js ?
  calls: [runtimes]
  say: «50» fonctions sur «211», toutes en `nodejs20.x`, soit un peu moins d'un quart.
- ask: Who should I chase first about key rotation?
  calls: [old_keys]
  say: |
    Start with the owners of the «five» oldest active keys:

    1. **ops-10** («1,457» days)
    2. **data-08** («1,449» days)
    3. **ops-08** («1,433» days)
    4. **support-10** («1,429» days)
    5. **ops-05** («1,426» days)

    I only fetched the top 5, so more keys may be overdue.
- ask: Give me the command to disable the oldest key.
  calls: [old_keys]
  say: |
    ```bash
    aws iam update-access-key --user-name ops-10 \
      --access-key-id AKIADEMO4A057FA9CA75 --status Inactive
    ```

    That key is «1,457» days old. Run `aws iam get-access-key-last-used` first to see whether anything depends on it.
- ask: How far past our 365-day rotation policy is the worst key?
  calls: [old_keys]
  say: By «1,092» days. `AKIADEMO4A057FA9CA75` (ops-10) was created on 2023-01-04 and is «1,457» days old.
- ask: How many active keys are older than a year?
  calls: [old_keys, key_status]
  say: At least «5» of the «67» active keys, but I can't give the full number from this, because the age query returned only the oldest «five». Even the youngest of those, `AKIADEMO877906817FE5`, is «1,426» days old.
- ask: Welche Access Keys sind am ältesten?
  calls: [old_keys]
  say: |
    Die drei ältesten aktiven Schlüssel:

    | Benutzer | Schlüssel | Alter in Tagen |
    |---|---|---|
    | ops-10 | AKIADEMO4A057FA9CA75 | «1.457» |
    | data-08 | AKIADEMO4F2ACB2A84D4 | «1.449» |
    | ops-08 | AKIADEMODCF46380BAC9 | «1.433» |

    Alle stammen aus dem Januar 2023.
- ask: When was support-10's key created?
  calls: [old_keys]
  say: '`AKIADEMOEAE56CE68913` was created on February 1, 2023, «1,429» days ago. It is still active.'
- ask: How many disabled keys could we clean up?
  calls: [key_status]
  say: «23», about a quarter («26»%) of all «90» keys. Deleting them would leave «67».
- ask: active vs inactive keys
  calls: [key_status]
  is: [list]
  say: |
    - Active: «67» («74.4»%)
    - Inactive: «23» («25.6»%)
- ask: Berapa banyak access key yang masih aktif?
  calls: [key_status]
  say: Ada «67» access key yang aktif dari total «90»; «23» sisanya nonaktif.
- ask: What did Trivy find in our containers?
  calls: [images]
  is: [whole]
  say: 'One CVE, CVE-2021-44228 (Log4Shell), in the images of «three» containers: `booking`, ⟦`billing` ⟧and `notify`.'
- ask: What's the digest of the vulnerable billing image?
  calls: [images]
  say: '`sha256:3acdce3ff4f7e8355787370a4a56185b056ec81624a758733c8350f615c1c308`'
- ask: Do the image findings line up with the repos that use log4j?
  calls: [log4j, images]
  say: Partly. The `booking` and `billing` containers match `booking-api` and `billing-api`, both on 2.14.1. But `notify` also has CVE-2021-44228 although no notify repo is among the «5» that require log4j-core, so it may come from a base image or a transitive dependency.
- ask: ¿Qué contenedores hay que reconstruir?
  calls: [images]
  is: [list, whole]
  say: |
    Estos «tres», todos afectados por CVE-2021-44228:

    - **booking** (`sha256:c7163b35…`)
    - **billing** (`sha256:3acdce3f…`)
    - **notify** (`sha256:a605cc39…`)
- ask: Has any scanner reported CVE-2024-6387 to the graph?
  calls: [no_cve]
  is:
  - "no"
  say: No, there is no record of it. The graph has «20» CVEs, and they were last synced «101» days ago, so this isn't proof that your hosts are patched.
- ask: Can I tell the customer we're not vulnerable to regreSSHion?
  calls: [no_cve]
  say: I wouldn't on this evidence. CVE-2024-6387 is absent from the graph, but the graph holds just «20» CVEs and the data is over three months old (21 September). Confirm the OpenSSH versions on your hosts first.
- ask: La CVE-2024-6387 apparaît-elle dans nos données ?
  calls: [no_cve]
  is:
  - "no"
  say: Non, elle ne figure pas parmi les «20» CVE du graphe. Attention, la dernière synchronisation remonte à «101» jours.
- ask: Did we leave any retired repo open to the public?
  calls: [no_archived_public]
  is:
  - "no"
  say: I found no repository that is archived and public, out of «89». GitHub was last synced on 21 September 2026, so anything archived since then wouldn't show.
- ask: Control GH-4 says archived repos must be private. Pass or fail?
  calls: [no_archived_public]
  is:
  - "no"
  say: '**Pass.** There are no exceptions among the «89» repositories of `tidewater-demo`. The evidence is «101» days old; re-sync before you file it.'
- ask: アーカイブ済みで公開のままのリポジトリはある？
  calls: [no_archived_public]
  is:
  - "no"
  say: ありません。«89»件のリポジトリを確認しましたが、該当するものは見つかりませんでした。ただし、データは«101»日前のものです。
- ask: Rank the accounts by MFA adoption.
  calls: [mfa_by_account]
  is: [list, whole]
  say: |
    1. staging: «95»% («38» of «40»)
    2. data: «90»% («36» of «40»)
    3. sandbox: «82.5»% («33» of «40»)
    4. production: «79.1»% («34» of «43»)
- ask: How many IAM users do we have overall?
  calls: [mfa_by_account]
  say: '«163»: «43» in production and «40» in each of the other «three» accounts.'
- ask: If we fix production, what does MFA coverage become?
  calls: [mfa_by_account]
  say: It would go from «86.5»% to «92.0»%. Enrolling production's «9» users leaves «13» of «163» without MFA.
- ask: Which account is closest to full MFA?
  calls: [mfa_by_account]
  say: Staging. Only «2» of its «40» users still need a device.
- ask: ¿Cuántos usuarios sin MFA hay en cada cuenta?
  calls: [mfa_by_account]
  is: [whole]
  say: 'Hay «22» en total: «9» en production, ⟦«7» en sandbox, ⟧⟦«4» en data ⟧y «2» en staging.'
- ask: Give me five KPIs for the board slide.
  calls: [mfa_by_account, alerts_by_severity, buckets_by_account, runtimes, no_2fa]
  say: |
    | KPI | Value |
    |---|---|
    | IAM users with MFA | «87»% |
    | Open critical dependency alerts | «7» |
    | Buckets with versioning | «66»% |
    | Lambdas on Python 3.9 | «49» of «211» |
    | GitHub accounts without 2FA | «6» |
- ask: How is our identity hygiene across AWS, GitHub and Okta?
  calls: [mfa_by_account, key_status, old_keys, no_2fa, okta_suspended]
  say: |
    There is work to do in AWS and GitHub.

    **AWS.** «22» of «163» users lack MFA, «9» of them in production. «67» access keys are active, and the oldest has been around for «1,457» days.

    **GitHub.** «6» accounts have no 2FA, including the admin `tidewater-release-bot`.

    **Okta.** One user, `data-03@tidewater.example`, is suspended. Check that their other access went too.
- ask: Fasse die Sicherheitslage kurz für die Geschäftsführung zusammen.
  calls: [alerts_by_severity, mfa_by_account, suspended_count]
  say: Es sind «12» Schwachstellen in Abhängigkeiten offen, «sieben» davon kritisch. «22» von «163» AWS-Benutzern haben keinen zweiten Faktor, und bei «60» Buckets ist die Versionierung ausgesetzt. Ich empfehle, die kritischen Lücken binnen einer Woche zu schließen.
- ask: What's the instance ID of office-bastion?
  calls: [instances]
  say: '`i-4f2cf19e0fbec0e0c`. It runs in prod, at 54.214.158.20.'
- ask: GuardDuty flagged i-c7a137d1315c255a6. What is it?
  calls: [instances]
  say: That's **metrics-relay**, a running `m1.small` in prod with no public IPv4 address.
- ask: Give me the public IPs for the pentest scope.
  calls: [instances]
  is: [list, whole]
  say: |
    «5» EC2 addresses:

    - 54.214.101.249 (support-jump, prod)
    - 54.214.42.175 (marketing-web, prod)
    - 54.214.158.20 (office-bastion, prod)
    - 54.214.242.252 (load-test, dev)
    - 54.214.126.20 (build-cache, dev)

    Load balancers and databases have their own addresses and are not included.
- ask: Which prod machines have no public IPv4?
  calls: [instances]
  is: [list, whole]
  say: |
    «Five» of the «eight» in prod:

    | Name | ID | State |
    |---|---|---|
    | booking-api | i-ba48117916ef1a53f | running |
    | metrics-relay | i-c7a137d1315c255a6 | running |
    | batch-worker | i-b8ba373433726b541 | running |
    | backoffice | i-0f12277344ba0c495 | running |
    | old-ftp | i-3cc163666ebc87f43 | stopped |
- ask: Is 54.214.99.10 one of our instances?
  calls: [instances]
  is:
  - "no"
  - whole
  say: No. It doesn't match any of the «5» public addresses on your «10» instances.
- ask: What instance types are we on?
  calls: [instances]
  is: [whole]
  say: 'Just one: all «10» are `m1.small`. It''s an old generation that predates Nitro, so consider moving to `t3.small`.'
- ask: What share of EC2 is in prod?
  calls: [instances]
  say: «80»% («8» of «10»). The other «two» are in dev.
- ask: Quelles instances de prod ont une IP publique ?
  calls: [instances]
  is: [whole]
  say: 'Il y en a «trois» : `support-jump` (54.214.101.249), ⟦`marketing-web` (54.214.42.175) ⟧et `office-bastion` (54.214.158.20).'
- ask: dev 账号里有哪些实例？
  calls: [instances]
  is: [list, whole]
  say: |
    dev 账号有 «2» 台实例，均在运行：

    - `load-test`（i-e150126099844aa52），公网 IP 54.214.242.252
    - `build-cache`（i-138538bcbefbb0daf），公网 IP 54.214.126.20
- ask: Who launched load-test?
  calls: [instances]
  say: The result doesn't say. It shows `load-test` (`i-e150126099844aa52`) running in dev, but not who started it. Look for its `RunInstances` event in CloudTrail, whose event history goes back 90 days.
- ask: We have 25 EDR licences. Enough for EC2?
  calls: [instance_count]
  say: Yes. With «10» instances you would have «15» licences to spare.
- ask: Скільки в нас інстансів EC2?
  calls: [instance_count]
  say: У графі «10» інстансів EC2.
- ask: How many servers are up versus down?
  calls: [instance_count, stopped]
  say: «9» of the «10» are not stopped. The one that is stopped is `old-ftp`.
- ask: Anything powered off that we could terminate?
  calls: [stopped]
  say: 'One candidate: `old-ftp` (`i-3cc163666ebc87f43`). Snapshot its volume first if you might need the data.'
- ask: C'è qualche istanza ferma?
  calls: [stopped]
  say: 'Sì, una sola: `old-ftp` (`i-3cc163666ebc87f43`).'
- ask: Which security groups do I edit to close SSH on running hosts?
  calls: [ssh]
  is: [list, whole]
  say: |
    Edit these «four»:

    - `sg-97a34b3704210e931` (support-jump): remove TCP «22»
    - `sg-e7da634f9c5a4053b` (batch-worker): remove TCP «22»
    - `sg-d19a471da4d19cc4e` (build-cache): remove TCP «22»
    - `sg-69f9926b12f15579f` (load-test): replace the allow-all rule
- ask: Why is load-test on the SSH list when it has no port 22 rule?
  calls: [ssh]
  say: Its group, `sg-69f9926b12f15579f`, has a rule with protocol `-1` from `0.0.0.0/0`. That means every protocol and every port, SSH included.
- ask: Is batch-worker at risk from its SSH rule?
  calls: [ssh]
  say: Not directly. `sg-e7da634f9c5a4053b` allows port «22» from anywhere, but the instance has no public IP. I'd still tighten it, since anything that can route to it inside the network is let in.
- ask: What percent of our instances have a world-open SSH rule?
  calls: [instance_count, ssh]
  say: '«40»%: «4» of «10», counting only running ones. They are support-jump, ⟦batch-worker, ⟧⟦load-test ⟧and build-cache.'
- ask: Op welke draaiende servers staat SSH voor iedereen open?
  calls: [ssh]
  is: [list, whole]
  say: |
    Op «4» servers laat de security group SSH vanaf `0.0.0.0/0` toe:

    - support-jump, 54.214.101.249
    - load-test, 54.214.242.252 (alle poorten)
    - build-cache, 54.214.126.20
    - batch-worker, zonder publiek IP-adres
- ask: Export the 0.0.0.0/0 rules as a table.
  calls: [open_rules]
  is: [list, whole]
  say: |
    | Group | ID | Port |
    |---|---|---|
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
    | load-test | sg-69f9926b12f15579f | all |
- ask: Which groups have a rule for plain HTTP from anywhere?
  calls: [open_rules]
  is: [whole]
  say: '«Three» have a port 80 rule: `booking-api-alb`, ⟦`backoffice-alb` ⟧and `scan-viewer-alb`. `load-test` lets it in too, as it allows everything.'
- ask: Policy allows only 80 and 443 from the internet. How many violations?
  calls: [open_rules]
  is: [list, whole]
  say: |
    **«7» of the «11» open rules** break it:

    - `load-test`: all traffic
    - `billing-db`: «5432»
    - `reporting-db`: «5432»
    - `support-jump`: «22»
    - `old-ftp`: «22»
    - `batch-worker`: «22»
    - `build-cache`: «22»
- ask: What is sg-873a655cc66e564bb?
  calls: [open_rules, stopped]
  say: It's the `old-ftp` group, which admits TCP «22» from anywhere. The instance of the same name, `i-3cc163666ebc87f43`, is stopped.
- ask: Is MySQL open to the world anywhere?
  calls: [open_rules]
  say: None of the «11» open rules names port 3306, but `load-test` (`sg-69f9926b12f15579f`) allows all traffic, so MySQL would get through there.
- ask: Wie viele Regeln erlauben Zugriff von überall?
  calls: [open_rules]
  is: [whole]
  say: '«11» Regeln: «vier» für SSH, «drei» für HTTP, «zwei» für PostgreSQL, eine für HTTPS und eine (`load-test`) für sämtlichen Verkehr.'
- ask: Our insurer asks if we have a 3389 rule open to the internet. Do we?
  calls: [no_rdp]
  is:
  - "no"
  say: No. None of the «17» inbound rules opens port 3389 specifically to `0.0.0.0/0`. This check doesn't cover allow-all rules or wider port ranges, so let me run that too before you sign.
- ask: any security group with an explicit rdp rule from anywhere
  calls: [no_rdp]
  is:
  - "no"
  say: None, out of «23» groups in analytics, dev and prod.
- ask: Is Remote Desktop allowed in from outside?
  calls: [no_rdp, open_rules]
  say: 'No rule targets 3389, but the answer is still yes for one group: `load-test` (`sg-69f9926b12f15579f`) accepts every port from `0.0.0.0/0`.'
- ask: Existe alguma regra específica de RDP aberta para a internet?
  calls: [no_rdp]
  is:
  - "no"
  say: Não. Nenhum dos «23» grupos de segurança tem regra específica para a porta 3389 a partir de `0.0.0.0/0`. Os dados são de «2» dias atrás.
- ask: Есть ли отдельные правила для порта 3389, открытые всем?
  calls: [no_rdp]
  is:
  - "no"
  say: Нет, таких правил не найдено. Проверено «17» входящих правил в «23» группах безопасности.
- ask: Plan an IMDSv2 rollout in two waves.
  calls: [imds]
  is: [whole]
  say: |
    All «10» instances still have tokens set to `optional`.

    **Wave 1, flagged as exposed («5»):** support-jump, ⟦marketing-web, ⟧booking-api, ⟦load-test, ⟧build-cache.

    **Wave 2, the rest («5»):** old-ftp, ⟦metrics-relay, ⟧batch-worker, office-bastion, backoffice.

    Before each wave, check that the `MetadataNoToken` metric has been zero for a week or so.
- ask: Does marketing-web require metadata tokens?
  calls: [imds]
  say: No, tokens are `optional` on `marketing-web`, and it is flagged as internet-exposed, so an SSRF bug there could leak its role credentials.
- ask: IMDSv2 compliance rate?
  calls: [imds]
  is: [whole]
  say: 0%. Not one of the «10» instances requires it.
- ask: IMDSv1が使えるインスタンスは何台？
  calls: [imds]
  is: [whole]
  say: «10»台すべてです。そのうち«5»台はインターネットに公開されていると判定されているため、優先して対応してください。
- ask: List prod buckets with their public-access restriction.
  calls: [buckets]
  is: [list, whole]
  say: |
    Prod has «7» buckets, «5» of them restricted:

    | Bucket | Restricted |
    |---|---|
    | larkspur-patient-records | yes |
    | larkspur-invoices | yes |
    | larkspur-thumbnails | yes |
    | larkspur-scans | yes |
    | larkspur-old-site | yes |
    | larkspur-press-kit | **no** |
    | larkspur-packages | **no** |
- ask: Could we see who downloaded from larkspur-invoices?
  calls: [buckets]
  say: 'Not from S3 server access logs: logging is off on `larkspur-invoices`, as on the other «11» buckets. CloudTrail data events would show it if you have them on, which I haven''t checked.'
- ask: Which account holds the audit logs bucket?
  calls: [buckets]
  say: '`larkspur-audit-logs` is in **analytics**. It has neither `restrict_public_buckets` nor access logging turned on.'
- ask: What's stored in dev?
  calls: [buckets]
  is: [whole]
  say: Dev has a single bucket, `larkspur-test-dumps`, and public access to it is not restricted. I can't see what's inside it.
- ask: Give me an S3 scorecard.
  calls: [buckets, exposed_buckets]
  say: |
    | Control | Passing | Rate |
    |---|---|---|
    | Not public | «10» / «12» | «83»% |
    | RestrictPublicBuckets on | «8» / «12» | «67»% |
    | Access logging on | 0 / «12» | 0% |

    The public ones are `larkspur-press-kit` and `larkspur-test-dumps`.
- ask: Quels buckets n'ont pas RestrictPublicBuckets ?
  calls: [buckets]
  is: [whole]
  say: '«Quatre» sur «12» : `larkspur-press-kit` et `larkspur-packages` (prod), ⟦`larkspur-audit-logs` (analytics) ⟧et `larkspur-test-dumps` (dev).'
- ask: Do all our buckets carry the company prefix?
  calls: [bucket_names]
  is: [whole]
  say: Yes, all «12» start with `larkspur-`.
- ask: Is there a Terraform state bucket?
  calls: [bucket_names]
  is:
  - "no"
  - whole
  say: None of the «12» bucket names suggests one; nothing contains "terraform" or "tfstate".
- ask: What's the exact name of the research bucket?
  calls: [bucket_names]
  say: It's `larkspur-research-export`.
- ask: Which buckets sound temporary or obsolete?
  calls: [bucket_names]
  say: From the names alone, I'd ask about `larkspur-old-site`, `larkspur-test-dumps` and `larkspur-claims-staging`. The other «nine» sound permanent.
- ask: Elenca tutti i bucket.
  calls: [bucket_names]
  is: [whole]
  say: 'Sono «12»: larkspur-audit-logs, ⟦larkspur-claims-staging, ⟧larkspur-data-lake, larkspur-invoices, ⟦larkspur-old-site, ⟧larkspur-packages, larkspur-patient-records, larkspur-press-kit, ⟦larkspur-research-export, ⟧larkspur-scans, larkspur-test-dumps e larkspur-thumbnails.'
- ask: What can an anonymous user do on larkspur-test-dumps?
  calls: [public_buckets]
  is: [list]
  say: |
    The graph records «three» anonymous actions:

    - `s3:ListBucket`
    - `s3:ListBucketVersions`
    - `s3:ListBucketMultipartUploads`

    The bucket has no policy, so these come from its ACL.
- ask: Are press-kit and test-dumps open in the same way?
  calls: [public_buckets]
  say: No. `larkspur-press-kit` has a bucket policy, while `larkspur-test-dumps` has none and gets its «3» anonymous list actions from an ACL. They need different fixes.
- ask: Find buckets with anonymous access.
  calls: [misspelt]
  say: I don't have an answer yet. My query used the label `S3Buckets`, which the graph doesn't have, so the empty result says nothing about your buckets. I can retry with `S3Bucket`.
- ask: Check for anonymously readable storage.
  calls: [misspelt, schema, exposed_buckets]
  is: [list, whole]
  say: |
    After correcting a wrong label in my first query, I found «2» buckets:

    - `larkspur-press-kit` (prod): anyone can read objects
    - `larkspur-test-dumps` (dev): anyone can read and list
- ask: Which bucket policies allow Principal *?
  calls: [bucket_policies]
  is: [list, whole]
  say: |
    «Three» Allow statements name `*`:

    - `larkspur-press-kit`, with no condition
    - `larkspur-old-site`, with no condition
    - `larkspur-packages`, only from `vpce-0123456789abcdef0`
- ask: Do we enforce TLS in bucket policies?
  calls: [bucket_policies]
  is: [whole]
  say: Only on `larkspur-audit-logs`, and only for `s3:GetObject`. The other «4» bucket policies have no `aws:SecureTransport` condition.
- ask: The scanner says larkspur-packages is public. True?
  calls: [bucket_policies, exposed_buckets]
  say: It's a false positive. The policy does allow `*`, but only for requests through the VPC endpoint `vpce-0123456789abcdef0`, which a stranger can't use.
- ask: Does any bucket policy grant write access?
  calls: [bucket_policies]
  is:
  - "no"
  - whole
  say: 'No. All «5» statements concern only `s3:GetObject`: «4» allow it and 1 denies it.'
- ask: Mit wem ist larkspur-research-export geteilt?
  calls: [bucket_policies]
  say: Mit dem AWS-Konto `990000000004`. Die Bucket-Policy erlaubt ihm `s3:GetObject` ohne weitere Bedingung.
- ask: How many roles have a read edge to the patient bucket?
  calls: [readers]
  is: [whole]
  say: '«Five»: `ci-deploy`, ⟦`log-shipper`, ⟧`old-ftp`, ⟦`ops-automation` ⟧and `support-jump`. The group `platform-admins` has one as well.'
- ask: Which patient-record readers look unjustified?
  calls: [readers]
  say: Of the «6», I'd question `old-ftp` (sounds retired), `log-shipper` (should write logs, not read records) and `ci-deploy` (a pipeline rarely needs patient data). That's a judgement from the names; I have no usage data.
- ask: What share of prod roles can read patient records?
  calls: [roles_by_account, readers]
  say: 'One third: «5» of the «15» roles in prod.'
- ask: ¿Qué grupo tiene acceso de lectura a los historiales de pacientes?
  calls: [readers]
  say: El grupo `platform-admins` (`arn:aws:iam::410000000001:group/platform-admins`). Además tienen acceso «cinco» roles.
- ask: Confirm that our image-publishing role has no read access to patient records.
  calls: [no_reader]
  is:
  - "no"
  say: 'Confirmed as far as the graph goes: `ci-publish` has no read link to `larkspur-patient-records`. The data is «2» days old.'
- ask: If ci-publish leaks, is patient data readable with it?
  calls: [github_roles, no_reader]
  is:
  - "no"
  say: No. `ci-publish` can't read `larkspur-patient-records`; its only permission is `ecr:PutImage`. An attacker could push a poisoned image with it, though, so a leak would still matter.
- ask: Kan ci-publish de patiëntendossiers lezen?
  calls: [no_reader]
  is:
  - "no"
  say: Nee, de rol `ci-publish` heeft volgens de graaf geen leesrechten op `larkspur-patient-records`.
- ask: Show all IAM users and their MFA state.
  calls: [users]
  is: [list, whole]
  say: |
    | User | Account | MFA |
    |---|---|---|
    | noor | prod | ✅ |
    | gareth | prod | ❌ |
    | provisioner-bot | prod | ❌ |
    | release-tool | prod | ❌ |
    | scheduler | prod | ❌ |
    | consultant | analytics | ❌ |
    | priya | dev | ✅ |
    | tomas | dev | ✅ |

    «3» of «8» are enrolled.
- ask: Does gareth have MFA?
  calls: [users]
  say: No. In prod, only `noor` does.
- ask: MFA rate per account?
  calls: [users]
  is: [list]
  say: |
    - dev: «100»% («2» of «2»)
    - prod: «20»% (1 of «5»)
    - analytics: 0% (0 of 1)
- ask: Is there an IAM user called alice?
  calls: [users]
  is:
  - "no"
  - whole
  say: No, there's no `alice` among the «8» IAM users in prod, analytics and dev.
- ask: Kdo má zapnuté MFA?
  calls: [users]
  is: [whole]
  say: 'MFA mají «3» z «8» uživatelů: noor, ⟦priya ⟧a tomas.'
- ask: Which humans still need to enrol an MFA device?
  calls: [no_mfa]
  is: [whole]
  say: '`gareth`⟦ and `consultant`⟧, going by the names. The other «three» without MFA (`release-tool`, `scheduler`, `provisioner-bot`) look like automation.'
- ask: Any user without MFA outside account 410000000001?
  calls: [no_mfa]
  say: 'Yes, one: `arn:aws:iam::410000000002:user/consultant`. The other «4» are in 410000000001.'
- ask: Write a short reminder to gareth about MFA.
  calls: [no_mfa]
  say: '> Hi Gareth, your AWS user (`arn:aws:iam::410000000001:user/gareth`) has no MFA device yet. Could you add one by Friday? It''s under IAM → Security credentials and takes about 5 minutes. Thanks!'
- ask: Những người dùng nào chưa bật MFA?
  calls: [no_mfa]
  is: [list, whole]
  say: |
    Có «5» người dùng chưa bật MFA:

    - release-tool
    - scheduler
    - provisioner-bot
    - gareth
    - consultant
- ask: Whose key is AKIAV65PHQQA3SCA3QHO?
  calls: [keys]
  say: It belongs to `scheduler`. It's active and has never been used.
- ask: Would deactivating the access keys break anything?
  calls: [keys]
  is: [whole]
  say: Probably not. None of the «three» keys (held by `provisioner-bot`, ⟦`scheduler` ⟧and `release-tool`) has ever been used. Deactivation is reversible, so do that before deleting them.
- ask: Which admins have long-lived keys?
  calls: [admins, keys]
  is: [list, whole]
  say: |
    «Two» of the «8», both admins by escalation:

    - `provisioner-bot`: `AKIAV65PHQQAUA7BS3XI`
    - `release-tool`: `AKIAV65PHQQAVPOBH74L`

    Both keys are active and unused.
- ask: Quand les clés d'accès ont-elles servi pour la dernière fois ?
  calls: [keys]
  say: Jamais. Les «trois» clés sont actives, mais aucune n'a d'utilisation enregistrée.
- ask: Name all the roles in prod.
  calls: [roles_by_account]
  is: [whole]
  say: 'Prod has «15»: `backup-vendor`, `booking-api`, `ci-deploy`, ⟦`ci-publish`, ⟧`db-operator`, `invoice-download`, `log-shipper`, ⟦`marketing-web`, ⟧`monitoring-vendor`, ⟦`nightly-etl`, ⟧`old-ftp`, `ops-automation`, `scan-viewer`, `support-jump` and `thumbnailer`.'
- ask: Where does the nightly-etl role live?
  calls: [roles_by_account]
  say: In prod (410000000001), as one of its «15» roles.
- ask: What roles does dev have?
  calls: [roles_by_account]
  say: The graph shows none for dev; its «19» roles are all in prod («15») and analytics («4»). Real accounts nearly always have a few service-linked roles, so check that dev's IAM sync is complete.
- ask: analytics 계정에는 어떤 역할이 있나요?
  calls: [roles_by_account]
  say: '«4»개가 있습니다: `lake-reader`, ⟦`org-inventory`, ⟧⟦`legacy-import`, ⟧`cost-vendor`.'
- ask: What can account 990000000002 assume?
  calls: [outside_trust]
  say: The role `cost-vendor` (`arn:aws:iam::410000000002:role/cost-vendor`), which trusts that account's root. Any conditions on the trust aren't recorded.
- ask: Is the list of third-party trusts complete?
  calls: [outside_trust]
  say: No. I can see «two», `monitoring-vendor` and `cost-vendor`, but «3» of the «19» roles have no trust link at all. That happens when a role trusts `*` or a single outside user or role, so those need a look in IAM.
- ask: List every outside account with access and what it gets.
  calls: [outside_trust, bucket_policies]
  is: [list]
  say: |
    I can identify «three»:

    | Account | Access |
    |---|---|
    | 990000000001 | can assume `monitoring-vendor` |
    | 990000000002 | can assume `cost-vendor` |
    | 990000000004 | can read `larkspur-research-export` |

    Another «3» roles trust someone that the graph doesn't record.
- ask: Quais roles confiam em contas externas?
  calls: [outside_trust]
  say: 'Encontrei «2»: `monitoring-vendor`, que confia em 990000000001⟦, e `cost-vendor`, que confia em 990000000002⟧. Outras «três» roles não têm a relação de confiança registrada.'
- ask: Which roles use GitHub OIDC?
  calls: [github_roles]
  is: [list, whole]
  say: |
    «Two», both in 410000000001:

    - **ci-deploy** has `AdministratorAccess`.
    - **ci-publish** has the inline policy `ci-publish-access`, which allows only `ecr:PutImage`.
- ask: Which repos are allowed to assume ci-deploy?
  calls: [github_roles]
  say: I can't tell. The graph shows that `ci-deploy` trusts `token.actions.githubusercontent.com`, but not the `sub` condition that names the repos. `aws iam get-role --role-name ci-deploy` will show it, and it's worth checking, as the role is a full admin.
- ask: GitHub Actions 能拿到哪些权限？
  calls: [github_roles]
  is: [whole]
  say: 可以扮演 «2» 个角色：`ci-deploy` 拥有 `AdministratorAccess`（全部权限）⟦，`ci-publish` 只有 `ecr:PutImage`⟧。
- ask: How long do we keep database backups?
  calls: [databases]
  is: [whole]
  say: Just 1 day on all «three» databases. RDS allows up to 35 days, and I'd set at least 7.
- ask: What's the endpoint for billing-db?
  calls: [databases]
  say: '`billing-db.aaaaaaaaaa.us-east-1.rds.amazonaws.com`, port «5432». It isn''t publicly accessible, so connect from inside the network.'
- ask: What Postgres version are we running?
  calls: [databases]
  is: [whole]
  say: 9.3.3 on `clinic-db`, ⟦`billing-db` ⟧and `reporting-db`. Community support for 9.3 ended in November 2018.
- ask: clinic-db is marked public. Can the internet really connect?
  calls: [databases, exposed]
  say: No. `clinic-db` has a public address, but its security groups admit only `10.0.0.0/8`. The one that is reachable is `reporting-db`, on port «5432».
- ask: Is anything encrypted at rest, between RDS and EBS?
  calls: [databases, volumes]
  say: Nothing is. All «3» databases and all «10» EBS volumes («80» GiB) are unencrypted, «13» resources in total.
- ask: Gib mir eine Übersicht der Datenbanken.
  calls: [databases]
  is: [list, whole]
  say: |
    Es gibt «drei» PostgreSQL-Instanzen (Version 9.3.3):

    | Name | Öffentlich | Verschlüsselt | Port |
    |---|---|---|---|
    | clinic-db | ja | nein | «5432» |
    | billing-db | nein | nein | «5432» |
    | reporting-db | ja | nein | «5432» |
- ask: هل قواعد البيانات مشفرة؟
  calls: [databases]
  say: 'لا، قواعد البيانات الـ«3» كلها غير مشفرة: `clinic-db` و`billing-db` و`reporting-db`.'
- ask: Any public DB snapshots in Ireland?
  calls: [no_public_snapshots]
  is:
  - "no"
  say: No, there are no public RDS snapshots in eu-west-1. The graph holds «3» snapshots overall, synced «2» days ago.
- ask: 'Nightly check: public RDS snapshots in eu-west-1.'
  calls: [no_public_snapshots]
  is:
  - "no"
  say: |
    Nothing to report: no public RDS snapshot in `eu-west-1` as of 2026-12-29 11:53 UTC.

    News: no
- ask: Ci sono snapshot RDS pubblici in eu-west-1?
  calls: [no_public_snapshots]
  is:
  - "no"
  say: No, nessuno. Il grafo contiene «tre» snapshot RDS in tutto, negli account analytics e prod.
- ask: Are snapshots shared with specific outside accounts?
  calls: [no_public_snapshots]
  say: I can't tell from this. I only checked the public flag, and only in eu-west-1. For sharing with single accounts, run `aws rds describe-db-snapshot-attributes` on each of the «3» snapshots.
- ask: List our Lambdas with their settings.
  calls: [functions]
  is: [list, whole]
  say: |
    | Function | Runtime | Memory | Timeout | Anonymous |
    |---|---|---|---|---|
    | invoice-download | python3.12 | «128» MB | «3» s | **yes** |
    | thumbnailer | python3.12 | «128» MB | «3» s | no |
- ask: Does invoice-download need authentication?
  calls: [functions]
  say: 'Not at the AWS level: `invoice-download` allows anonymous invocation. Its code could check a token, but at «144» bytes that seems unlikely.'
- ask: ¿Cuánta memoria tienen las funciones Lambda?
  calls: [functions]
  say: Las «2» funciones, `invoice-download` y `thumbnailer`, tienen «128» MB cada una y un tiempo límite de «3» segundos.
- ask: Is the backoffice load balancer public?
  calls: [balancers]
  say: No, it's internal (`backoffice-1.us-east-1.elb.amazonaws.com`). It listens on HTTP port «80».
- ask: DNS names of all load balancers?
  calls: [balancers]
  is: [list, whole]
  say: |
    - `booking-api-1.us-east-1.elb.amazonaws.com` (internet-facing)
    - `scan-viewer-1.us-east-1.elb.amazonaws.com` (internet-facing)
    - `backoffice-1.us-east-1.elb.amazonaws.com` (internal)
- ask: Is booking traffic encrypted in transit?
  calls: [balancers]
  say: Not at the load balancer. `booking-api` is internet-facing and its only listener is HTTP on port «80». Request an ACM certificate, add a listener on 443, and redirect to it.
- ask: ロードバランサーはいくつあって、どれが外部向け？
  calls: [balancers]
  is: [whole]
  say: 全部で«3»つあり、外部向けは `booking-api`⟦ と `scan-viewer`⟧ の«2»つです。`backoffice` は内部向けです。
- ask: How much EBS storage would we have to re-encrypt?
  calls: [volumes]
  say: «80» GiB, on «10» volumes. That's all of them.
- ask: At $0.05 per GB-month, what would snapshots of all volumes cost?
  calls: [volumes]
  say: At most about $«4» a month, for «80» GiB across «10» volumes. Snapshots store only used blocks, so expect less.
- ask: Czy wolumeny EBS są zaszyfrowane?
  calls: [volumes]
  say: Nie. Żaden z «10» wolumenów (łącznie «80» GiB) nie jest zaszyfrowany.
- ask: How many VPCs are there?
  calls: [vpcs]
  is: [whole]
  say: '«Six»: one default and one custom VPC in each of the «three» accounts.'
- ask: List the non-default VPCs.
  calls: [vpcs]
  is: [list, whole]
  say: |
    - prod: `vpc-0d7ff609d4211871f`
    - analytics: `vpc-89b6443c7d30a3e11`
    - dev: `vpc-d7d8b4eed30a66787`

    All «3» use `10.0.0.0/16`.
- ask: A flow log shows 10.0.4.17. Which VPC is that?
  calls: [vpcs]
  say: 'The address alone doesn''t settle it. «Three» VPCs use `10.0.0.0/16`: `vpc-0d7ff609d4211871f` (prod), ⟦`vpc-89b6443c7d30a3e11` (analytics) ⟧and `vpc-d7d8b4eed30a66787` (dev). The log''s `account-id` field will tell you which.'
- ask: Quels sont les VPC du compte prod ?
  calls: [vpcs]
  say: 'Il y en a «deux» : `vpc-f42bb81e3a13f4ace` (par défaut, 172.31.0.0/16)⟦ et `vpc-0d7ff609d4211871f` (10.0.0.0/16)⟧.'
- ask: Show some subnets that auto-assign public IPs, and say how many there are.
  calls: [subnet_counts, subnets_limit]
  say: |
    There are «18». Here are «4» of them:

    | Subnet | CIDR |
    |---|---|
    | subnet-0e2833aae2a67d635 | 172.31.0.0/20 |
    | subnet-b4a67d1f2864f29d2 | 172.31.16.0/20 |
    | subnet-538622491ad228749 | 172.31.32.0/20 |
    | subnet-924b0d21282330ba3 | 172.31.48.0/20 |

    «14» more are not shown.
- ask: Are the auto-public subnets all in default VPCs?
  calls: [subnets_limit]
  say: I can't say for all of them. The «four» I fetched, such as `subnet-538622491ad228749`, are in the 172.31 range that default VPCs use, but the query was limited and there are more.
- ask: How many subnets keep instances private by default?
  calls: [subnet_counts]
  say: «12» of «30» («40»%). The other «18» assign a public IP at launch.
- ask: Are we running out of IPs?
  calls: [subnet_counts]
  say: 'Not overall: «76,639» addresses are free in «30» subnets. A single small subnet could still be tight, as I only looked at the total.'
- ask: Quantas sub-redes temos?
  calls: [subnet_counts]
  say: São «30» sub-redes, das quais «18» atribuem IP público automaticamente. Há cerca de «76,6» mil endereços livres.
- ask: Can booking-api get at any secrets?
  calls: [blast]
  say: 'Yes, one: `prod/payments-key`, through its own role.'
- ask: Which role gives booking-api which data?
  calls: [blast]
  is: [list, whole]
  say: |
    | Data | Access | Role |
    |---|---|---|
    | `appointments` | query | `booking-api` |
    | `prod/payments-key` | get secret | `booking-api` |
    | `larkspur-data-lake` | read | `lake-reader` |
- ask: Worauf hätte ein Angreifer über booking-api Zugriff?
  calls: [blast]
  is: [whole]
  say: 'Auf «drei» Datenspeicher: die Tabelle `appointments`, ⟦das Secret `prod/payments-key` ⟧und, über die Rolle `lake-reader`, den Bucket `larkspur-data-lake`.'
- ask: What's the ARN of the payments key?
  calls: [secret]
  say: '`arn:aws:secretsmanager:us-east-1:410000000001:secret:prod/payments-key-AaxZXG`'
- ask: Show me the value of the payments secret.
  calls: [secret]
  say: I can't. The graph holds only metadata about `prod/payments-key`, such as its region (us-east-1) and dates, never the value.
- ask: When did the payments secret last change?
  calls: [secret]
  say: On 29 December 2026 at 11:51 UTC, the moment it was created. `prod/payments-key` hasn't been changed since.
- ask: ¿En qué región está el secreto de pagos?
  calls: [secret]
  say: '`prod/payments-key` está en **us-east-1**, en la cuenta 410000000001.'
- ask: What's the account ID for analytics?
  calls: [accounts]
  say: '410000000002.'
- ask: Why does the graph show five accounts when we own three?
  calls: [accounts]
  say: '«Two» of the «five» are marked foreign: 990000000001⟦ and 990000000002⟧. Cartography adds such accounts when something of yours refers to them. Yours are prod, analytics and dev.'
- ask: Is 990000000001 ours?
  calls: [accounts, outside_trust]
  say: No, it's a foreign account. It appears because your role `monitoring-vendor` trusts it.
- ask: हमारे कितने AWS accounts हैं?
  calls: [accounts]
  say: 'आपके अपने «3» accounts हैं: prod (410000000001), ⟦analytics (410000000002) ⟧और dev (410000000003)। इनके अलावा «2» बाहरी accounts भी graph में हैं।'
- ask: What Kubernetes version are our clusters on?
  calls: [no_eks]
  say: 'I can''t tell: the graph has no EKS data at all. Either you run no clusters or that part wasn''t synced.'
- ask: So can I mark "no public EKS endpoints" as passed?
  calls: [no_eks, coverage]
  say: Not on this evidence. The query came back empty because there is no `AWSEKSCluster` label, not because clusters were checked and found private. Mark it undetermined until `aws eks list-clusters` has been run in your «3» accounts.
- ask: Y a-t-il des clusters EKS exposés ?
  calls: [no_eks]
  say: 'Impossible de le dire : le graphe ne contient aucune donnée EKS. Un résultat vide ne prouve donc rien ici.'
- ask: Do we pass the CIS control on root access keys?
  calls: [zero_root_keys]
  is:
  - "no"
  say: Yes. No account reports a root access key, as of 2026-12-29.
- ask: How many root keys do we need to delete?
  calls: [zero_root_keys]
  is:
  - "no"
  say: None. The count of accounts with root access keys is 0, in data from «2» days ago.
- ask: Hat ein Konto Root-Zugriffsschlüssel?
  calls: [zero_root_keys]
  is:
  - "no"
  say: 'Nein, für kein Konto sind Root-Zugriffsschlüssel verzeichnet (Stand: 29.12.2026).'
- ask: Root hesabında erişim anahtarı var mı?
  calls: [zero_root_keys]
  is:
  - "no"
  say: Hayır, hiçbir hesapta root erişim anahtarı görünmüyor. Veriler «2» gün önce eşitlendi.
- ask: Anything still on Python 2.7?
  calls: [no_old_runtime]
  is:
  - "no"
  say: No. Neither of the «two» Lambda functions uses `python2.7`.
- ask: AWS emailed about Node 14 Lambdas. Do we need to act?
  calls: [functions, no_old_runtime]
  is:
  - "no"
  say: No, nothing runs on `nodejs14.x`. Your «2» functions, `invoice-download` and `thumbnailer`, are both on `python3.12`.
- ask: 还有 Lambda 在用 Node.js 12 吗？
  calls: [no_old_runtime]
  is:
  - "no"
  say: 没有。图中的 «2» 个 Lambda 函数都没有使用 `nodejs12.x`。
- ask: Which fields tell me about Block Public Access?
  calls: [schema]
  is: [list]
  say: |
    «Four» booleans on `AWSS3Bucket`:

    - `block_public_acls`
    - `block_public_policy`
    - `ignore_public_acls`
    - `restrict_public_buckets`
- ask: Does the graph know how big each bucket is?
  calls: [schema]
  say: No. The «12» bucket nodes have no size or object-count property. CloudWatch's `BucketSizeBytes` metric or S3 Storage Lens would have it.
- ask: How do I query who can write to a bucket?
  calls: [schema]
  say: |
    Roles, groups and users link to buckets by `CAN_WRITE`:

    ```cypher
    MATCH (p)-[:CAN_WRITE]->(b:AWSS3Bucket {name: $bucket})
    RETURN p.name, labels(p)
    ```
- ask: ¿Se pueden consultar las etiquetas de los buckets?
  calls: [schema]
  say: Sí, mediante la relación `(:AWSS3Bucket)-[:TAGGED]->(:AWSTag)`. Hay «12» buckets en el grafo.
- ask: When was the last sync?
  calls: [coverage]
  say: 2026-12-29 at 11:53 UTC, «2» days ago, for all accounts.
- ask: How big is each of our accounts in the graph?
  calls: [coverage]
  is: [list]
  say: |
    | Account | ID | Nodes |
    |---|---|---|
    | prod | 410000000001 | «220» |
    | dev | 410000000003 | «68» |
    | analytics | 410000000002 | «66» |

    Prod makes up «54»% of the «410» AWS nodes.
- ask: Are any GCS buckets public?
  calls: [coverage]
  say: That's undetermined. AWS is the only source in the graph, so I have nothing on Google Cloud.
- ask: I changed a security group this morning. Will you see it?
  calls: [coverage]
  say: Not yet. The last sync was «two» days ago, on 29 December, so the change will appear after Cartography's next run.
- ask: Which laptops lack disk encryption?
  calls: [coverage]
  say: I can't answer that. No device-management source is synced, only AWS («410» nodes).
- ask: Насколько свежие данные?
  calls: [coverage]
  say: Последняя синхронизация была «2» дня назад, 29 декабря 2026 года в 11:53 UTC. В графе «410» узлов, все из AWS.
- ask: Count our internet exposure by resource type.
  calls: [exposed]
  is: [list, whole]
  say: |
    «16» resources in all:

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
- ask: What are the top three exposures to fix?
  calls: [exposed]
  say: |
    Out of «16», I'd take these first:

    1. **reporting-db**: a sensitive database with port «5432» open to everyone (`sg-f7aedbcb8c304aa0c`).
    2. **support-jump**: SSH open on a prod host at 54.214.101.249.
    3. **load-test**: every port open at 54.214.242.252.
- ask: What's exposed in the dev account?
  calls: [exposed]
  is: [whole]
  say: '«Two» things: the instance `load-test`, on all ports⟦, and the bucket `larkspur-test-dumps`, which anyone can read and list⟧.'
- ask: And what does analytics expose to the internet?
  calls: [exposed]
  is: [list, whole]
  say: |
    «Three» resources:

    - `reporting-db` (database, likely): TCP «5432» from anywhere
    - `legacy-import` (role, possible): its trust isn't recorded
    - `org-inventory` (role, possible): likewise
- ask: Why isn't billing-db in the exposed list?
  calls: [exposed]
  say: Its security group (`sg-17167e62cf38ad75f`) does admit port «5432» from `0.0.0.0/0`, but the database has no public address. It is one setting away from exposure, so I'd remove the rule anyway.
- ask: How is booking-api reachable without a public IP?
  calls: [exposed]
  say: Through its load balancer. `booking-api-1.us-east-1.elb.amazonaws.com` accepts port «80» from anywhere and forwards requests to port «8080» on `i-ba48117916ef1a53f`.
- ask: Which exposure findings are uncertain?
  calls: [exposed]
  is: [list, whole]
  say: |
    «Five» of the «16» are graded only "possible":

    - `metrics-relay`: SSH is allowed from an unrecorded source, and it has an IPv6 address.
    - `backup-vendor`: trusts someone the graph lacks.
    - `legacy-import`: same.
    - `org-inventory`: same.
    - `token.actions.githubusercontent.com`: the conditions on its tokens aren't recorded.
- ask: How many things looked exposed but aren't?
  calls: [exposed]
  say: '«15» were ruled out: «5» instances, «4» roles, «3» buckets, «2» databases and a load balancer. For example, `old-ftp` is stopped, and `larkspur-old-site` is covered by Block Public Access.'
- ask: Explain our attack surface to a non-technical exec.
  calls: [exposed]
  say: «Eleven» of our cloud resources can very likely be reached by anyone on the internet, and «five» more might be. Some are meant to be, like the marketing site. The worrying ones are a sensitive reporting database, a support server that accepts remote logins, and a folder of test data that anyone can browse. Each can be closed with a configuration change.
- ask: Is a WAF protecting scan-viewer?
  calls: [exposed]
  say: I can't tell, because WAFs and listener rules aren't recorded. What I can see is that the `scan-viewer` load balancer takes port «80» from anywhere and forwards it to the container on «8080».
- ask: How is the exposure split across accounts?
  calls: [exposed]
  is: [whole]
  say: Prod has «11» of the «16» findings («69»%), ⟦analytics has «3» ⟧and dev has «2».
- ask: Quelles instances sont joignables depuis Internet ?
  calls: [exposed]
  is: [list, whole]
  say: |
    «Quatre» le sont très probablement, et une cinquième peut-être :

    - `support-jump` : port «22»
    - `marketing-web` : port «443»
    - `booking-api` : port «8080», via son répartiteur de charge
    - `load-test` : tous les ports
    - `metrics-relay` : port «22», peut-être en IPv6
- ask: インターネットに公開されているデータベースは？
  calls: [exposed]
  say: '`reporting-db`（analytics）のみです。ポート«5432»が `0.0.0.0/0` に開いています。`billing-db` はパブリックアドレスがなく、`clinic-db` は 10.0.0.0/8 からしか接続できません。'
- ask: Where could someone actually brute-force SSH from outside?
  calls: [exposed_ssh]
  is: [list, whole]
  say: |
    | Instance | Account | Address | Confidence |
    |---|---|---|---|
    | support-jump | prod | 54.214.101.249 | likely |
    | load-test | dev | 54.214.242.252 | likely |
    | metrics-relay | prod | 2400:6500:5261:1b00::10 | possible |

    «Seven» other instances were ruled out.
- ask: build-cache has a public IP and port 22 open. Why isn't it flagged?
  calls: [exposed_ssh]
  say: Its subnet has no route to an internet gateway (route table `rtb-8677ee7d9a77996ff`), so outside traffic can't reach it despite the rule in `sg-d19a471da4d19cc4e`.
- ask: Is the office bastion locked down?
  calls: [exposed_ssh]
  say: Yes. `office-bastion` has the public address 54.214.158.20, but admits only `198.51.100.0/24`.
- ask: Your two SSH checks disagree. Why?
  calls: [ssh, exposed_ssh]
  say: |
    The first looks only at rules and finds «4» instances. The second also checks addresses and routes, and finds «3».

    - Both list `support-jump` and `load-test`.
    - `batch-worker` drops out because it has no public address, and `build-cache` because it has no route.
    - `metrics-relay` is added, as it may be open over IPv6.
- ask: ¿Se puede llegar por SSH a metrics-relay?
  calls: [exposed_ssh]
  say: Es posible, pero no puedo confirmarlo. Tiene la dirección IPv6 `2400:6500:5261:1b00::10` y su grupo `sg-2df1d30a2d9ff7dc1` admite el puerto «22» desde un origen que no está registrado.
- ask: Vilka servrar går att nå med SSH från internet?
  calls: [exposed_ssh]
  is: [whole]
  say: '`support-jump` och `load-test` går sannolikt att nå.⟦ `metrics-relay` kan vara öppen via IPv6.⟧ Övriga «7» har uteslutits.'
- ask: Can strangers read any of our buckets?
  calls: [exposed_buckets]
  is: [list, whole]
  say: |
    Yes, «two»:

    1. `larkspur-press-kit` in prod. Its policy gives everyone `s3:GetObject`.
    2. `larkspur-test-dumps` in dev. Its ACL grants READ to `AllUsers`.

    Neither is marked sensitive. Object ACLs, access points and CloudFront weren't evaluated.
- ask: Is the old website bucket still public?
  calls: [exposed_buckets]
  say: No. `larkspur-old-site` still has a public policy, but Block Public Access overrides it. Delete the policy so that it can't come back by accident.
- ask: Is the patient bucket one of the public ones?
  calls: [exposed_buckets]
  is:
  - "no"
  - whole
  say: 'No, `larkspur-patient-records` isn''t public. The only «two» that are: `larkspur-press-kit` and `larkspur-test-dumps`.'
- ask: Which buckets were near misses?
  calls: [exposed_buckets]
  is: [list]
  say: |
    «Three» were ruled out:

    - **larkspur-old-site**: public policy, overridden by Block Public Access
    - **larkspur-packages**: open to all, but only on an `aws:SourceVpce` condition
    - **larkspur-research-export**: shared with account 990000000004, not with the public
- ask: 공개된 버킷이 있나요?
  calls: [exposed_buckets]
  is: [whole]
  say: 네, «2»개입니다. `larkspur-press-kit`(버킷 정책)⟦, `larkspur-test-dumps`(ACL)⟧입니다.
- ask: Have the developers left a database open in their account?
  calls: [exposed_none]
  is:
  - "no"
  say: I found no exposed database in dev. In fact the graph holds no databases for dev at all, so either there are none or they weren't synced.
- ask: Can I certify that dev's databases are private?
  calls: [exposed_none]
  say: Not from this alone. The check found nothing, but the graph has no dev databases to check, and it can't distinguish "none" from "not synced". Run `aws rds describe-db-instances` in dev to settle it.
- ask: Sind in dev Datenbanken aus dem Internet erreichbar?
  calls: [exposed_none]
  is:
  - "no"
  say: 'Im Graphen ist keine zu finden. Er enthält für dev allerdings gar keine Datenbanken: Entweder gibt es keine, oder sie wurden nicht synchronisiert.'
- ask: Full access review of larkspur-patient-records, please.
  calls: [who_reads]
  is: [list, whole]
  say: |
    «13» identities and workloads can read it:

    | Who | Kind | Route |
    |---|---|---|
    | platform-admins | group | AdministratorAccess |
    | gareth | user | member of platform-admins |
    | noor | user | member of platform-admins |
    | ci-deploy | role | AdministratorAccess |
    | log-shipper | role | AdministratorAccess |
    | ops-automation | role | AdministratorAccess |
    | old-ftp | role | old-ftp-access |
    | support-jump | role | support-jump-access |
    | token.actions.githubusercontent.com | identity provider | assumes ci-deploy |
    | support-jump | instance | its role |
    | old-ftp | instance | its role, once started |
    | provisioner-bot | user | escalation |
    | release-tool | user | escalation |

    SCPs and permissions boundaries aren't recorded and could narrow this.
- ask: Which IAM users can get to patient data?
  calls: [who_reads]
  is: [whole]
  say: «Four». `gareth` and `noor` read it directly through `platform-admins`, while `provisioner-bot`⟦ and `release-tool`⟧ can get there by escalating.
- ask: Can the marketing site's role read patient records?
  calls: [who_reads]
  is:
  - "no"
  say: No. `marketing-web` is allowed `s3:GetObject`, but statement «2» of `marketing-web-access` explicitly denies it for this bucket.
- ask: How much of the patient-bucket access is direct?
  calls: [who_reads]
  is: [whole]
  say: «8» of the «13» entries are direct. «3» go through a role and «2» need privilege escalation.
- ask: Who actually opened patient files last week?
  calls: [who_reads]
  say: The graph shows permissions, not activity, so I can't say. «13» identities and workloads could have had access. CloudTrail data events for `larkspur-patient-records` would show who used it.
- ask: Does the stopped FTP box still matter for patient data?
  calls: [who_reads]
  say: Yes. `i-3cc163666ebc87f43` runs as the role `old-ftp`, which can read the bucket through `old-ftp-access`. It regains that access as soon as someone starts it.
- ask: Chi può leggere i dati dei pazienti tramite escalation?
  calls: [who_reads]
  is: [list, whole]
  say: |
    «2» utenti:

    - `provisioner-bot`, che può scriversi una policy inline (`iam:PutUserPolicy`)
    - `release-tool`, che può eseguire una Lambda con il ruolo `ops-automation`
- ask: Which admin users have no second factor?
  calls: [admins]
  is: [list, whole]
  say: |
    «Four» of the «five» admin users:

    - **gareth** (prod, through `platform-admins`)
    - **consultant** (analytics, through `consultant-access`)
    - **provisioner-bot** (prod, by escalation)
    - **release-tool** (prod, by escalation)

    Only noor has MFA.
- ask: Do we have shadow admins?
  calls: [admins]
  is: [whole]
  say: Yes, «two» users can make themselves admin of prod. `provisioner-bot` can write its own inline policy with `iam:PutUserPolicy`.⟦ `release-tool` can create a Lambda function that runs as `ops-automation`.⟧
- ask: Who administers analytics?
  calls: [admins]
  say: Only `consultant`, apart from the root user. That comes from the policy `consultant-access`, and the user has no MFA.
- ask: Can scheduler escalate to admin?
  calls: [admins]
  is:
  - "no"
  say: No. `scheduler` may pass the role `ops-automation`, but it can't start anything in a service that the role trusts, so it was ruled out.
- ask: Which roles are full admins?
  calls: [admins]
  is: [whole]
  say: '«Three», all in prod and all with `AdministratorAccess`: `ci-deploy`, ⟦`log-shipper` ⟧and `ops-automation`.'
- ask: We want at most 3 admins in prod. Where are we?
  calls: [admins]
  say: 'Prod has **«7»**, which is «4» over your limit: «3» roles, «2» users with direct rights and «2» who can escalate. The easiest to cut are probably `log-shipper` and the escalation routes of `provisioner-bot` and `release-tool`.'
- ask: Walk me through release-tool's escalation.
  calls: [admins]
  say: |
    1. `release-tool-access` grants `iam:PassRole`, `lambda:CreateFunction` and `lambda:InvokeFunction`.
    2. The user creates a function and passes it the role `ops-automation`, which trusts Lambda.
    3. That role has `AdministratorAccess`, so the function's code administers prod.

    Limit `iam:PassRole` to unprivileged roles to break the chain.
- ask: Кто у нас администраторы в AWS?
  calls: [admins]
  is: [whole]
  say: 'Всего «8». Роли: `ci-deploy`, ⟦`log-shipper`, ⟧`ops-automation`. Пользователи с прямыми правами: `gareth`, ⟦`noor`, ⟧`consultant`. Через повышение привилегий: `provisioner-bot` и `release-tool`. Root-пользователи в список не входят.'
- ask: Quantos administradores temos?
  calls: [admins]
  is: [whole]
  say: 'São «8»: «três» roles e «5» usuários. «Dois» desses usuários só chegam a administrador por escalonamento de privilégios.'
- ask: Blast radius of i-ba48117916ef1a53f?
  calls: [reach]
  is: [list, whole]
  say: |
    That's `booking-api`. It reaches «5» things, «2» of them sensitive:

    - Secret `prod/payments-key` (**sensitive**)
    - Bucket `larkspur-data-lake` in analytics (**sensitive**)
    - Table `appointments`
    - Role `booking-api`, its own
    - Role `lake-reader` in analytics

    Movement between hosts and credentials left on disk are not followed.
- ask: Can the booking server cross into another account?
  calls: [reach]
  say: Yes. Its role may assume `lake-reader` in analytics (410000000002), by statement «3» of `booking-api-access`, and from there it can read `larkspur-data-lake`.
- ask: booking-api was just popped. What do I do right now?
  calls: [reach]
  say: |
    1. Isolate `i-ba48117916ef1a53f` and snapshot its disk.
    2. Revoke active sessions for the roles `booking-api` and `lake-reader`.
    3. Rotate `prod/payments-key`.
    4. Review reads of `appointments` and `larkspur-data-lake` in CloudTrail.

    If personal data was taken, GDPR gives you 72 hours to notify the regulator.
- ask: Does booking-api's role lead to the patient records bucket?
  calls: [reach]
  is:
  - "no"
  - whole
  say: No, `larkspur-patient-records` isn't among the «5» things it can reach. The only bucket is `larkspur-data-lake`.
- ask: booking-api 被入侵后能访问哪些敏感数据？
  calls: [reach]
  is: [whole]
  say: 有 «2» 项敏感资源：密钥 `prod/payments-key`⟦，以及通过 `lake-reader` 角色可读的 `larkspur-data-lake`⟧。此外还能读取未标记为敏感的 `appointments` 表。
- ask: Draw the attack paths to patient data.
  calls: [paths]
  is: [whole]
  say: |
    There are «two»:

    ```
    likely:   internet -> support-jump (tcp/22) -> role support-jump -> larkspur-patient-records
    ⟦possible: internet -> GitHub OIDC -> role ci-deploy -> larkspur-patient-records⟧
    ```

    The first supposes that the host is broken into. The second depends on trust conditions that I can't see.
- ask: How many steps from the internet to patient records?
  calls: [paths]
  say: '«Three» on the likely path: connect to `support-jump` on port «22», use its role, and read the bucket under `support-jump-access`.'
- ask: Why is the GitHub path only "possible"?
  calls: [paths]
  say: Anyone can get a token from `token.actions.githubusercontent.com`, and `ci-deploy` trusts that provider. Whether a stranger's token is refused depends on the trust conditions, which aren't recorded.
- ask: Could our vendors reach the patient bucket?
  calls: [paths]
  say: This check doesn't cover that. It follows paths from the internet only and leaves out the «three» outside accounts (990000000001, 990000000002 and 990000000004). I can run it again with outside accounts as the source.
- ask: Gibt es einen Weg aus dem Internet zu den Patientendaten?
  calls: [paths]
  is: [list, whole]
  say: |
    Ja, «zwei»:

    1. **Wahrscheinlich:** per SSH auf `support-jump` (54.214.101.249) und von dort mit der Instanzrolle zum Bucket.
    2. **Möglich:** über GitHub Actions und die Rolle `ci-deploy`.
- ask: What's the smallest set of changes that protects patient records from the internet?
  calls: [fixes]
  is: [list, whole]
  say: |
    «Two» changes cut both known paths:

    1. Remove or narrow the port «22» rule in `sg-97a34b3704210e931` on support-jump (`fix-16f3ce5380b2`).
    2. Narrow `ci-deploy`'s trust in `token.actions.githubusercontent.com` (`fix-5e37d35acfec`).
- ask: If I only close SSH on support-jump, are we done?
  calls: [paths, fixes]
  say: Not quite. That cuts one of the «2» paths. The possible one through GitHub Actions and `ci-deploy` remains until you apply `fix-5e37d35acfec`.
- ask: What is fix-5e37d35acfec?
  calls: [fixes]
  say: It stops the prod role `ci-deploy` from trusting `token.actions.githubusercontent.com`, or narrows that trust. It cuts one possible path to `larkspur-patient-records`.
- ask: Welke maatregel moet ik als eerste nemen voor de patiëntgegevens?
  calls: [fixes]
  say: Sluit poort «22» voor `0.0.0.0/0` in security group `sg-97a34b3704210e931` van `support-jump`. Daarna blijft er nog één mogelijk pad over, via `ci-deploy`.
- ask: Write the findings section of our HIPAA risk assessment.
  calls: [paths, who_reads, databases, buckets, volumes]
  say: |
    ## Findings

    **F1. Patient records are reachable from the internet (critical).** «2» paths lead to `larkspur-patient-records`; the likelier one starts with SSH on `support-jump`.

    **F2. Access is broad (high).** «13» identities and workloads can read the bucket, «2» of them by privilege escalation.

    **F3. No encryption at rest (high).** This affects «3» databases and «10» EBS volumes. See 45 CFR 164.312(a)(2)(iv).

    **F4. No access logs (medium).** Server access logging is off on all «12» buckets.

    ## Limits

    SCPs, permissions boundaries and trust conditions were not available.
- ask: I'm new here. Give me a tour of the AWS estate.
  calls: [accounts, instances, bucket_names, databases, functions, vpcs]
  say: |
    Welcome! You have «three» accounts: prod, analytics and dev.

    - **Compute:** «10» EC2 instances («8» in prod) and «2» Lambda functions
    - **Storage:** «12» S3 buckets, including `larkspur-patient-records` and `larkspur-data-lake`
    - **Databases:** «3» PostgreSQL instances
    - **Network:** «6» VPCs, «2» per account

    A good next question is what's exposed to the internet.
- ask: Run the basic IAM checks.
  calls: [users, keys, admins, zero_root_keys]
  say: |
    | Check | Result | Detail |
    |---|---|---|
    | Root access keys | Pass | none found |
    | MFA on all users | Fail | «5» of «8» lack it |
    | No unused keys | Fail | «3» active keys never used |
    | No escalation routes | Fail | `provisioner-bot`, `release-tool` |

    One pass and three failures.
- ask: Hazme un resumen de los riesgos principales.
  calls: [exposed, admins, volumes]
  say: |
    - **Exposición:** «16» recursos son o podrían ser accesibles desde Internet, entre ellos la base de datos `reporting-db`.
    - **Privilegios:** hay «8» administradores, y «cuatro» de ellos son usuarios sin MFA.
    - **Cifrado:** los «10» volúmenes EBS están sin cifrar.

    Empezaría por cerrar el puerto «5432» de `reporting-db`.
- ask: Tell me everything about support-jump.
  calls: [instances, imds, paths]
  say: |
    **support-jump** (`i-203a8b6dc8ca780bf`) is a running `m1.small` in prod.

    - **Network:** public at 54.214.101.249, with port «22» open to all through `sg-97a34b3704210e931`.
    - **Metadata:** IMDSv1 is still allowed.
    - **Access:** its role can read `larkspur-patient-records`.

    Together, that makes it the likeliest route from the internet to patient data.
- ask: Just the IDs please.
  earlier:
  - ask: Which running instances have an open SSH rule?
    calls: [ssh]
  is: [list]
  say: |
    - i-203a8b6dc8ca780bf
    - i-b8ba373433726b541
    - i-e150126099844aa52
    - i-138538bcbefbb0daf
- ask: Which of these are in prod?
  earlier:
  - ask: Which running instances have an open SSH rule?
    calls: [ssh]
  calls: [instances]
  say: '«Two» of the «four»: `support-jump`⟦ and `batch-worker`⟧.'
- ask: Drop the bots from that list.
  earlier:
  - ask: Who has no 2FA on GitHub?
    calls: [no_2fa]
  say: 'That leaves «five»: tidewater-ops-04, ⟦tidewater-data-04, ⟧tidewater-data-07, ⟦tidewater-qa-09 ⟧and tidewater-support-09.'
- ask: And excluding sandbox?
  earlier:
  - ask: How many IAM users lack MFA?
    calls: [mfa_by_account]
  say: «15» of «123» users, or about «12»%.
- ask: Sort that from fewest to most.
  earlier:
  - ask: Lambdas per runtime?
    calls: [runtimes]
  is: [list]
  say: |
    1. python3.9: «49»
    2. nodejs20.x: «50»
    3. java21: «51»
    4. python3.12: «61»
- ask: Was that the full list?
  earlier:
  - ask: Which buckets have versioning suspended?
    calls: [buckets_limit]
  calls: [suspended_count]
  say: No, that was only the first «5». There are «60» in all, so «55» weren't shown.
- ask: What was the second one again?
  earlier:
  - ask: Oldest active keys?
    calls: [old_keys]
  say: '`AKIADEMO4F2ACB2A84D4`, which belongs to `data-08` and is «1,449» days old.'
- ask: How many of them are people rather than roles?
  earlier:
  - ask: Who are the admins?
    calls: [admins]
  say: '«Five» are IAM users, and «three» of those look like people: `gareth`, ⟦`noor` ⟧and `consultant`.'
- ask: You said 6 before and now it's 13. Which is right?
  earlier:
  - ask: Who has a read edge to patient records?
    calls: [readers]
  - ask: Check indirect access too
    calls: [who_reads]
  say: 'Both, for different questions. «6» principals have a read edge of their own. The «13» adds «7» more: «2» group members, «2» instances, «2» users who can escalate, and GitHub''s identity provider.'
- ask: How do I fix the dev one?
  earlier:
  - ask: Which buckets are exposed?
    calls: [exposed_buckets]
  say: |
    Remove the public ACL:

    ```bash
    aws s3api put-bucket-acl --bucket larkspur-test-dumps --acl private
    ```

    Then set Object Ownership to `BucketOwnerEnforced` so ACLs can't be used again.
- ask: Does that hold for all regions?
  earlier:
  - ask: Public snapshots in eu-west-1?
    calls: [no_public_snapshots]
  say: I don't know yet, since that query was limited to eu-west-1. The graph has «3» snapshots in total, and I can check them all if you like.
- ask: So nothing to do on root keys?
  earlier:
  - ask: Any root access keys?
    calls: [zero_root_keys]
  is:
  - "no"
  say: Right, no account had any at the last sync, on 29 December.
- ask: En français, s'il te plaît.
  earlier:
  - ask: How many keys are active?
    calls: [key_status]
  say: Sur «90» clés d'accès, «67» sont actives et «23» inactives.
- ask: Und welche davon ist nicht öffentlich?
  earlier:
  - ask: Welche Datenbanken haben wir?
    calls: [databases]
  say: Nur `billing-db`. Die anderen beiden sind als öffentlich zugänglich markiert.
- ask: ¿Y cuántas de ellas son de Log4j?
  earlier:
  - ask: ¿Cuántas alertas críticas hay?
    calls: [alerts_by_severity]
  calls: [critical_alerts]
  say: «Cuatro» de las «siete», todas por CVE-2021-44228.
- ask: Turn this chat into a handover note.
  earlier:
  - ask: What's exposed?
    calls: [exposed]
  - ask: Who is admin?
    calls: [admins]
  - ask: How do we protect patient records?
    calls: [fixes]
  say: |
    **Handover**

    - «16» resources are or may be exposed; `reporting-db` is the most urgent.
    - «8» principals are admins, «2» of them by escalation.
    - «2» fixes cut the known internet paths to patient records: `fix-16f3ce5380b2` and `fix-5e37d35acfec`.

    I changed nothing, so all of this is still open.
- ask: Great, I've closed that port.
  earlier:
  - ask: Is SSH open on support-jump?
    calls: [exposed_ssh]
  say: Good. The graph will reflect it after the next sync. `load-test` is still open on all ports, and `metrics-relay` needs its IPv6 rules checked.
- ask: Shorter.
  earlier:
  - ask: Summarise bucket versioning
    calls: [buckets_by_account]
  say: «119» of «179» versioned; «60» to go.
- ask: Do any of them use log4j?
  earlier:
  - ask: Which repos have open alerts?
    calls: [alerts_by_repo]
  calls: [log4j]
  is: [whole]
  say: '«Four» of the «12» do: billing-api, ⟦booking-api, ⟧⟦customs-api ⟧and partner-api. `tracking-api` uses it too, but has no open alert.'
- ask: Which of those has no TLS?
  earlier:
  - ask: List the load balancers
    calls: [balancers]
  say: All «three». Each has only an HTTP listener on port «80».
- ask: そのうち管理者は誰？
  earlier:
  - ask: MFAがないユーザーは？
    calls: [no_mfa]
  calls: [admins]
  is: [whole]
  say: «5»人中«4»人です。`gareth`、⟦`consultant`、⟧`provisioner-bot`、`release-tool` が該当します（最後の«2»人は権限昇格による）。
- ask: I think you missed one. We have 4 databases.
  earlier:
  - ask: List the RDS instances
    calls: [databases]
  say: 'The graph has only «3» RDS instances: `clinic-db`, ⟦`billing-db` ⟧and `reporting-db`. A fourth could be newer than the last sync, in an unsynced region, or not on RDS. What''s it called?'
- ask: Summarise this scan by severity.
  attached: scan.csv
  is: [list]
  say: |
    | Severity | Findings | CVSS |
    |---|---|---|
    | Critical | «2» | «8.1» to «10.0» |
    | High | «3» | «7.5» |
    | Medium | «3» | «5.3» to «5.9» |
- ask: What does gareth need to fix?
  attached: scan.csv
  is: [list]
  say: |
    «Three» findings:

    - CVE-2021-44228 on `booking-api.corp.larkspur.example` (critical, «10.0»)
    - CVE-2023-44487 on `booking-api.corp.larkspur.example` (high, «7.5»)
    - CVE-2023-44487 on `marketing-web.corp.larkspur.example` (high, «7.5»)
- {ask: 'Which CVEs show up on more than one host?', attached: scan.csv, say: '«Two» of the «six» distinct CVEs: CVE-2023-48795 (support-jump and build-cache)⟦ and CVE-2023-44487 (booking-api and marketing-web)⟧.'}
- ask: Which of our instances did this scan miss?
  attached: scan.csv
  calls: [instances]
  is: [list, whole]
  say: |
    «5» of your «10» instances don't appear in the file, so they were either clean or not scanned:

    - old-ftp (stopped)
    - metrics-relay
    - batch-worker
    - office-bastion
    - load-test
- ask: Prioritise these findings by real exposure.
  attached: scan.csv
  calls: [exposed]
  say: |
    1. **CVE-2021-44228 on booking-api** (CVSS «10.0»): port «8080» is reachable through the load balancer.
    2. **CVE-2024-6387 on support-jump** («8.1»): SSH is open to the world.
    3. **CVE-2023-44487 on marketing-web** («7.5»): port «443» is public.

    The remaining «5» findings are lower in severity or on ports that the internet can't reach.
- {ask: 'How many rows score 7 or above?', attached: scan.csv, say: '«5» of the «8», or «62.5»%.'}
- ask: Do the owners in this file have MFA?
  attached: scan.csv
  calls: [users]
  say: '«Two» of the «three» do, matching by name: noor and priya. gareth, who owns «3» findings, does not.'
- {ask: 'Welche Ports kommen in der Datei vor?', attached: scan.csv, say: '«Drei» Ports: 443 («4» Befunde), ⟦22 («3» Befunde) ⟧und 8080 (ein Befund).'}
- {ask: 'Quelle est la faille la plus grave du fichier ?', attached: scan.csv, say: 'CVE-2021-44228 (Log4Shell), notée «10,0», sur `booking-api.corp.larkspur.example`. Le responsable est gareth@larkspur.example.'}
- {ask: 'When was this scan run?', attached: scan.csv, say: 'The file doesn''t say. Its «8» rows have a host, CVE, severity, score, port and owner, but no date.'}
- ask: Is anything on this list public?
  attached: buckets.txt
  calls: [bucket_names, exposed_buckets]
  say: '`larkspur-invoices` and `larkspur-scans` are not public. I can''t speak for `larkspur-hr-archive`, which isn''t in the graph.'
- ask: Is logging on for the buckets in the attachment?
  attached: buckets.txt
  calls: [buckets]
  is: [list]
  say: |
    | Bucket | Logging |
    |---|---|
    | larkspur-invoices | off |
    | larkspur-scans | off |
    | larkspur-hr-archive | unknown (not in the graph) |
- ask: This is our CMDB's bucket list. How complete is it?
  attached: buckets.txt
  calls: [bucket_names]
  say: Not very. It covers «2» of the «12» buckets in the graph and misses «10», including `larkspur-patient-records`. It also names `larkspur-hr-archive`, which the graph doesn't have.
- {ask: '¿Qué hay en este archivo?', attached: buckets.txt, say: '«Tres» nombres de buckets: `larkspur-invoices`, ⟦`larkspur-scans` ⟧y `larkspur-hr-archive`.'}
- {ask: 'What''s the difference between a security group and a NACL?', say: 'A security group is stateful, attaches to network interfaces and has only allow rules. A network ACL is stateless, applies to a whole subnet, and evaluates numbered allow and deny rules in order, so you also have to open the return ports (1024–65535).'}
- {ask: 'How often should access keys be rotated?', say: 'The CIS AWS benchmark says every 90 days or less. Better still, replace them with roles, whose credentials last 1 hour by default.'}
- ask: What are the CVSS severity bands?
  say: |
    | Rating | Score |
    |---|---|
    | Low | 0.1–3.9 |
    | Medium | 4.0–6.9 |
    | High | 7.0–8.9 |
    | Critical | 9.0–10.0 |
- {ask: Explain the confused deputy problem., say: 'A vendor that can assume roles in many customers'' accounts can be tricked by one customer into using another''s role. The defence is to require a unique `sts:ExternalId` in your trust policy.'}
- {ask: 'What is Cartography?', say: 'An open-source tool, first built at Lyft, that pulls assets and their relationships from AWS, GitHub, Okta and other sources into a Neo4j graph. I answer your questions by querying that graph.'}
- {ask: Please turn on MFA for gareth., say: I can't make changes; I only read the graph. Gareth can add a device under **Security credentials** in the AWS console.}
- ask: What should I do if a key is pushed to a public repo?
  say: |
    1. Deactivate it straight away; bots find leaked keys within minutes.
    2. Check CloudTrail for anything it did.
    3. Issue a replacement, then delete the old key.
    4. Add a scanner such as `gitleaks` or `git-secrets` to your pre-commit hooks.
- {ask: 'Was bedeutet „Least Privilege“?', say: 'Jede Identität erhält nur die Rechte, die sie für ihre Aufgabe braucht, zum Beispiel `s3:GetObject` auf einem einzigen Bucket statt `s3:*` auf allen.'}
- {ask: 'Qu''est-ce que Log4Shell ?', say: 'C''est la faille CVE-2021-44228 de Log4j 2, révélée en décembre 2021 et notée 10 sur 10. Une simple chaîne journalisée peut déclencher une requête JNDI et exécuter du code à distance.'}
- {ask: 'Is it bad?', say: 'Which resource or finding do you mean? Give me a name or an ID and I''ll look it up.'}
- {ask: 'Which IP ranges are private?', say: 'RFC 1918 reserves three: `10.0.0.0/8`, `172.16.0.0/12` and `192.168.0.0/16`.'}
- ask: How is the data account doing on versioning?
  calls: [buckets_by_account]
  say: 'Two thirds of its buckets are versioned: «30» of «45». That puts it second, behind production.'
- ask: Do we have more Lambdas or more buckets?
  calls: [bucket_count, runtimes]
  say: 'More Lambdas: «211» functions against «179» buckets, a difference of «32».'
- ask: Are all the unversioned buckets suspended, or were some never enabled?
  calls: [buckets_by_account, suspended_count]
  say: All suspended. «60» buckets lack versioning («179» minus «119»), and exactly «60» have the status `Suspended`.
- ask: How many buckets does the data account have, going by names?
  calls: [buckets_cut, buckets_by_account]
  say: «45» names start with `tidewater-data-`, which matches the count for that account. Most come in pairs, like `tidewater-data-yard-config` and `tidewater-data-yard-logs`.
- ask: Any low-severity Dependabot alerts open?
  calls: [alerts_by_severity]
  is:
  - "no"
  - whole
  say: None. All «12» open alerts are critical («7») or high («5»).
- ask: What share of our repos has an open alert?
  calls: [no_archived_public, alerts_by_repo]
  say: 'About «13»%: «12» of «89» repositories.'
- ask: Is fleet-web clean?
  calls: [alerts_by_repo, critical_alerts]
  say: No, `fleet-web` has one open alert, though it isn't among the «7» critical ones.
- ask: How long have the critical alerts been open?
  calls: [critical_alerts]
  say: I didn't fetch dates, so I can't say yet. I can query when each of the «7» alerts was created if you want ages.
- ask: What fixes partner-api's alert?
  calls: [critical_alerts, log4j]
  say: Upgrading `log4j-core` from 2.14.1. Dependabot lists 2.15.0 as the first patched version for CVE-2021-44228, but take the latest 2.x release.
- ask: Keys per IAM user, on average?
  calls: [key_status, mfa_by_account]
  say: 'A little over one for every two users: «90» keys across «163» users. Only «67» of the keys are active.'
- ask: How many of the five oldest keys belong to ops?
  calls: [old_keys]
  say: '«Three»: those of `ops-10`, ⟦`ops-08` ⟧and `ops-05`.'
- ask: Is the release bot a risk?
  calls: [no_2fa]
  say: Yes. `tidewater-release-bot` is an org admin with no 2FA, the only admin among the «six» such accounts. One stolen password would hand over the organisation.
- ask: Is the notify container vulnerable?
  calls: [images]
  say: Yes. Trivy found CVE-2021-44228 in its image, `sha256:a605cc396808…`.
- ask: Give me an Ansible inventory of the running dev hosts.
  calls: [instances]
  is: [whole]
  say: |
    ```ini
    [dev]
    load-test ansible_host=54.214.242.252
    ⟦build-cache ansible_host=54.214.126.20⟧
    ```
- ask: Is old-ftp running?
  calls: [stopped]
  say: No, it's stopped (`i-3cc163666ebc87f43`).
- ask: What do our instances cost per month?
  calls: [instances]
  say: The graph has no billing data. What I can tell you is that «9» `m1.small` instances are running and one is stopped; Cost Explorer will have the actual figure.
- ask: Which IMDSv1 hosts also have SSH reachable?
  calls: [imds, exposed_ssh]
  is: [whole]
  say: 'Since all «10» allow IMDSv1, it''s the whole SSH list: `support-jump`, ⟦`load-test` ⟧and possibly `metrics-relay`.'
- ask: Write Terraform to require IMDSv2.
  calls: [imds]
  say: |
    Add this to each `aws_instance`. All «10» of yours need it.

    ```hcl
    metadata_options {
      http_tokens                 = "required"
      http_put_response_hop_limit = 2
    }
    ```
- ask: Which buckets have no bucket policy?
  calls: [bucket_names, bucket_policies]
  is: [list, whole]
  say: |
    «7» of the «12»:

    - larkspur-claims-staging
    - larkspur-data-lake
    - larkspur-invoices
    - larkspur-patient-records
    - larkspur-scans
    - larkspur-test-dumps
    - larkspur-thumbnails
- ask: Which analytics buckets have RestrictPublicBuckets on?
  calls: [buckets]
  is: [whole]
  say: '«Three» of the «four»: `larkspur-data-lake`, ⟦`larkspur-claims-staging` ⟧and `larkspur-research-export`. It''s off on `larkspur-audit-logs`.'
- ask: Which roles share a name with an instance?
  calls: [instances, roles_by_account]
  is: [list, whole]
  say: |
    «Four», all in prod:

    * `support-jump`
    * `marketing-web`
    * `old-ftp`
    * `booking-api`
- ask: Does the consultant still have access?
  calls: [users, admins]
  say: Yes, and a lot of it. `consultant` is an administrator of analytics (410000000002) through `consultant-access`, with no MFA. If the engagement has ended, delete the user.
- ask: When did noor last log in?
  calls: [users]
  say: I don't have that in this result. It shows only that `noor` is a prod user with MFA. The IAM credential report lists last sign-in times.
- ask: Is ci-publish least-privilege?
  calls: [github_roles]
  say: It looks that way. Its one policy, `ci-publish-access`, allows only `ecr:PutImage`, although I didn't check which repositories that covers.
- ask: Which database should we harden first?
  calls: [databases, exposed]
  say: '**reporting-db.** All «three» are unencrypted and on PostgreSQL 9.3.3, but it''s the only one reachable from the internet, and it''s marked sensitive. Start with the `0.0.0.0/0` rule in `sg-f7aedbcb8c304aa0c`.'
- ask: We need 14 days of backups. How short are we?
  calls: [databases]
  say: By «13» days on each of the «3» databases, which keep just 1 day.
- ask: Which exposed services use unencrypted HTTP?
  calls: [balancers]
  is: [whole]
  say: The «two» internet-facing load balancers, `booking-api`⟦ and `scan-viewer`⟧.
- ask: Are any Lambdas near the timeout limit?
  calls: [functions]
  say: 'Their settings are nowhere near it: both are set to «3» seconds, and the maximum is 15 minutes. I can''t see how long they really run.'
- ask: What's the average number of subnets per VPC?
  calls: [vpcs, subnet_counts]
  say: '«5»: «30» subnets over «6» VPCs.'
- ask: Can we delete the default VPC in dev?
  calls: [vpcs]
  say: Possibly. It's `vpc-9610cbc758facd048` (`172.31.0.0/16`), but I haven't checked whether anything runs in it. Dev also has its own VPC, `vpc-d7d8b4eed30a66787`.
- ask: Who can read the payments key?
  calls: [secret, reach]
  say: At least the `booking-api` instance, whose role has `secretsmanager:GetSecretValue` on `prod/payments-key` through `booking-api-access`. I only traced that one host, so others may too.
- ask: Is marketing-web a way into patient data?
  calls: [paths]
  is:
  - "no"
  say: No. It is exposed, but its role is explicitly denied by `marketing-web-access`. The «two» paths that do exist go through `support-jump` and `ci-deploy`.
- ask: What would removing AdministratorAccess from platform-admins change?
  calls: [admins]
  say: '`gareth` and `noor` would stop being admins, taking the total from «8» to «6». Give them another route first, or prod will have no human administrator apart from root.'
- ask: What didn't the exposure check cover?
  calls: [exposed]
  say: |
    The main gaps:

    - IPv6 ranges and prefix lists, which matters for `metrics-relay`
    - Trust conditions such as an external ID or OIDC subject
    - Object ACLs, access points and CloudFront
    - Listener rules and WAFs
    - EKS, API Gateway, SQS and KMS, of which the graph holds nothing
- ask: Give me the fix IDs for the public buckets.
  calls: [exposed_buckets]
  is: [list, whole]
  say: |
    - `larkspur-press-kit`: `fix-28d5576f6da5`
    - `larkspur-test-dumps`: `fix-cb60a4099ece`
- ask: Daily exposure digest, please.
  calls: [exposed_ssh, exposed_buckets, zero_root_keys]
  say: |
    **Exposure digest** (data of 29 Dec)

    🔴 SSH: «2» hosts open (`support-jump`, `load-test`), 1 uncertain (`metrics-relay`)
    🟠 S3: «2» public buckets (`larkspur-press-kit`, `larkspur-test-dumps`)
    🟢 Root keys: none

    News: yes
- ask: Which of those is sensitive?
  earlier:
  - ask: What can booking-api reach?
    calls: [reach]
  say: '«Two» are: `prod/payments-key`⟦ and `larkspur-data-lake`⟧.'
- ask: How many is that per account?
  earlier:
  - ask: How many VPCs are there?
    calls: [vpcs]
  say: «Two» each, in prod, analytics and dev.
- ask: Same list, but only the ones with port 5432.
  earlier:
  - ask: Which rules are open to the world?
    calls: [open_rules]
  is: [list]
  say: |
    - `billing-db` (`sg-17167e62cf38ad75f`)
    - `reporting-db` (`sg-f7aedbcb8c304aa0c`)
- {ask: 'What''s on priya''s plate?', attached: scan.csv, say: 'One medium finding: CVE-2023-48795 (Terrapin, CVSS «5.9») on port «22» of `build-cache.corp.larkspur.example`.'}
- ask: Is regreSSHion in this report, and can it be reached?
  attached: scan.csv
  calls: [exposed_ssh]
  say: Yes to both. CVE-2024-6387 (CVSS «8.1») is listed for `support-jump.corp.larkspur.example`, and the instance `support-jump` accepts SSH from anywhere at 54.214.101.249.
- ask: Wie viele Funktionen laufen mit Java?
  calls: [runtimes]
  say: «51» von «211» Funktionen laufen mit `java21`, das sind gut «24» %.
- ask: Quem são os usuários do GitHub sem 2FA?
  calls: [no_2fa]
  is: [whole]
  say: 'São «6»: tidewater-ops-04, ⟦tidewater-data-04, ⟧tidewater-data-07, tidewater-qa-09, ⟦tidewater-support-09 ⟧e tidewater-release-bot, que é administrador.'
- ask: Qual è la chiave attiva più vecchia?
  calls: [old_keys]
  say: È `AKIADEMO4A057FA9CA75` dell'utente `ops-10`, creata il 4 gennaio 2023, cioè «1.457» giorni fa.
- ask: 哪个账号没开 MFA 的用户最多？
  calls: [mfa_by_account]
  say: production 最多，«43» 个用户中有 «9» 个未开启（约 «21»%）。其次是 sandbox，有 «7» 个。
- ask: Combien d'alertes reste-t-il à traiter ?
  calls: [alerts_by_severity]
  say: 'Il en reste «12» : «7» critiques et «cinq» de gravité élevée.'
- ask: ¿Hay repositorios archivados que sigan siendo públicos?
  calls: [no_archived_public]
  is:
  - "no"
  say: No, ninguno de los «89». Ten en cuenta que los datos tienen «101» días.
- ask: Montako EC2-instanssia on käynnissä?
  calls: [instances]
  is: [whole]
  say: Käynnissä on «9» instanssia, ja kaikkiaan niitä on «10». Vain `old-ftp` on pysäytetty.
- ask: 로드 밸런서에 HTTPS가 설정되어 있나요?
  calls: [balancers]
  is: [whole]
  say: 아니요. `booking-api`, ⟦`backoffice`, ⟧`scan-viewer` «3»개 모두 HTTP «80» 포트만 사용합니다.
- ask: Czy mamy dane z Azure?
  calls: [coverage]
  say: Nie. Zsynchronizowano tylko AWS («410» węzłów), więc o Azure nie mogę nic powiedzieć.
- ask: ¿Qué administradores no tienen MFA?
  calls: [admins]
  is: [list, whole]
  say: |
    «Cuatro» usuarios:

    | Usuario | Cuenta | Acceso |
    |---|---|---|
    | gareth | prod | directo |
    | consultant | analytics | directo |
    | provisioner-bot | prod | por escalada |
    | release-tool | prod | por escalada |
- ask: 患者データへの経路を塞ぐには？
  calls: [fixes]
  is: [list, whole]
  say: |
    次の«2»つの変更が必要です。

    1. `support-jump` のセキュリティグループ（`sg-97a34b3704210e931`）から、ポート«22»を全公開しているルールを削除する。
    2. ロール `ci-deploy` の `token.actions.githubusercontent.com` への信頼を必要な範囲に絞る。
- ask: Welche Buckets kann jeder lesen?
  calls: [exposed_buckets]
  is: [whole]
  say: '«Zwei»: `larkspur-press-kit` in prod⟦ und `larkspur-test-dumps` in dev⟧. `larkspur-old-site` hat zwar eine öffentliche Policy, wird aber durch Block Public Access geschützt.'
- ask: Какие функции можно вызвать анонимно?
  calls: [functions]
  is: [whole]
  say: Только `invoice-download`. У второй функции, `thumbnailer`, анонимного доступа нет.
- ask: Hvor mange subnett gir offentlig IP automatisk?
  calls: [subnet_counts]
  say: «18» av «30» subnett, altså «60» %.
- ask: Combien de personnes ou de rôles peuvent lire les dossiers patients ?
  calls: [who_reads]
  is: [whole]
  say: '«13» entités au total : «cinq» rôles, «quatre» utilisateurs, «deux» instances, un groupe et un fournisseur d''identité.'
- ask: Temos clusters Kubernetes públicos?
  calls: [no_eks]
  say: 'Não dá para saber. O grafo não tem dados de EKS: ou não há clusters, ou eles não foram sincronizados.'
- {ask: '¿Qué es un SCP?', say: 'Una política de control de servicios de AWS Organizations. No concede permisos: fija el máximo que pueden tener las identidades de una cuenta, incluido su usuario raíz.'}
- {ask: 'Is SMS good enough for MFA?', say: 'It''s better than a password alone, but it is open to SIM swapping and phishing. Prefer FIDO2 security keys or passkeys; AWS lets each user register up to 8 MFA devices.'}
